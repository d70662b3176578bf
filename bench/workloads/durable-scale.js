// Journalled runs at two sizes. The larger should take about ten times as long, in about the same memory.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { sized } from "./support/size.js";

function* upTo(count) {
  for (let n = 0; n < count; n++) yield n;
}

/** Each job counts what it has processed. */
function atTwoSizes(name, title, size, prepare) {
  const side =
    (count) =>
    async ({ dir }) => {
      const millrace = await import("millrace");
      const job = await prepare(millrace, count, dir);
      return {
        run: () => millrace.run(job, undefined, { journal: join(dir, `${randomUUID()}.db`) }),
        result: (processed) => processed - count,
      };
    };
  return {
    name,
    title: `${title}, with a journal: ${size.toLocaleString("en")} and ten times that`,
    expected: 0,
    fresh: true,
    warmUps: 0,
    runs: 3,
    targets: [
      { within: 12, against: "baseline a tenth" },
      { within: 1.25, against: "baseline a tenth", metric: "peakMemory" },
    ],
    sides: { millrace: side(10 * size), "baseline a tenth": side(size) },
  };
}

export default [
  atTwoSizes("durable-rows", "rows from CSV through a step to CSV", sized(100_000), async ({ flow }, count, dir) => {
    const { readCsv, writeCsv } = await import("millrace/files");
    const from = join(dir, `${count}.csv`);
    const { createWriteStream } = await import("node:fs");
    const { pipeline } = await import("node:stream/promises");
    await pipeline(function* () {
      yield "id,name,city\n";
      for (const block of upTo(count / 1000)) {
        yield Array.from(upTo(1000), (n) => `${block * 1000 + n},Customer ${n},City ${n % 50}\n`).join("");
      }
    }, createWriteStream(from));
    const row = flow("row").step("score", async ({ id }) => id % 97, { as: "score" });
    return flow("rows")
      .mapJoin(() => readCsv(from), row, { into: writeCsv(join(dir, "out.csv")) })
      .step("count", ({ rows }) => rows);
  }),

  atTwoSizes("durable-keys", "keys of a stateful node", sized(50_000), ({ flow, reduce, stateful }, count) => {
    const key = (n) => `customer ${Math.imul(n, 0x9e3779b1) >>> 0}`;
    const visit = stateful(
      "visit",
      () => ({ visits: 0 }),
      (state) => ++state.visits,
      { key },
    );
    return flow("keys").mapJoin(() => upTo(count), visit, {
      into: reduce(
        () => 0,
        (sum, visits) => sum + visits,
      ),
    });
  }),

  // Each page links to twenty new ones and to one seen before, so nearly all of them are in the backlog at once.
  atTwoSizes("durable-backlog", "pages of a gather", sized(50_000), ({ count: counter, flow }, count) => {
    const links = (n) => [n >> 1, ...Array.from(upTo(20), (link) => 20 * n + link + 1)].filter((to) => to < count);
    const page = flow("page")
      .step("fetch", async (n) => n)
      .mapDispatch(links, () => page);
    return flow("crawl").gather(() => [0], page, { distinctBy: (n) => `https://example.com/${n}`, into: counter() });
  }),
];
