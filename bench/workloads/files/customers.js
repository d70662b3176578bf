import { createHash } from "node:crypto";
import { createReadStream, writeFileSync } from "node:fs";
import { join } from "node:path";

export const CONCURRENCY = 64;

const CITIES = ["Lisbon", "Kraków", "Washington, D.C.", "Nairobi", "Osaka", "Leeds", "Quito", "Perth"];

/** One row in eight has a value that CSV must quote, and one a letter outside ASCII. */
export function customer(id) {
  return {
    id: String(id),
    name: `Customer ${id.toString(36)}`,
    email: `user${id}@example.com`,
    city: CITIES[id % CITIES.length],
    amount: (((id * 7919) % 100_000) / 100).toFixed(2),
    joined: `20${10 + (id % 15)}-0${1 + (id % 9)}-${10 + (id % 19)}`,
  };
}

/** It settles at once, so what is measured is reading, running and writing. */
export async function score(row) {
  row.score = row.name.length + row.city.length;
  return row;
}

/** Writes the input file, and works out what every side's output must hash to. */
export async function prepare(dir, count, { header = () => "", line }) {
  const input = [header(customer(0))];
  const expected = createHash("sha256").update(header(await score(customer(0))));
  for (let id = 0; id < count; id++) {
    input.push(line(customer(id)));
    expected.update(line(await score(customer(id))));
  }
  const from = join(dir, "input");
  writeFileSync(from, input.join(""));
  return { from, to: join(dir, "output"), hash: expected.digest("hex") };
}

export async function hashOf(pieces) {
  const hash = createHash("sha256");
  for await (const piece of pieces) hash.update(piece);
  return hash.digest("hex");
}

/** A side whose result is the hash of the file that `run` writes. */
export const writing = (to, run) => ({ run, result: () => hashOf(createReadStream(to)) });

/** Joins lines into large writes: a write for each would slow a peer down. */
export async function* inChunks(rows, toLine) {
  let chunk = "";
  for await (const row of rows) {
    chunk += toLine(row);
    if (chunk.length < 65_536) continue;
    yield chunk;
    chunk = "";
  }
  yield chunk;
}

/** The Millrace side of a job that scores the rows of a file. */
export async function millraceSide({ from, to }, read, write) {
  const { flow, run } = await import("millrace");
  const scored = flow("row").step("score", score);
  const job = flow("file").mapJoin(() => read(from), scored, { concurrency: CONCURRENCY, into: write(to) });
  return writing(to, () => run(job, undefined));
}
