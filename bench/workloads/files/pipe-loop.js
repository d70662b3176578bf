import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import { inChunks, score } from "./customers.js";

async function* scored() {
  for await (const line of createInterface({ input: process.stdin, crlfDelay: Infinity }))
    yield score(JSON.parse(line));
}

await pipeline(
  inChunks(scored(), (row) => `${JSON.stringify(row)}\n`),
  process.stdout,
);
