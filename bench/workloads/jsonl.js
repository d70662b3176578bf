import { createReadStream, createWriteStream } from "node:fs";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import { sized } from "./support/size.js";
import { CONCURRENCY, inChunks, millraceSide, prepare, score, writing } from "./files/customers.js";

const ROWS = sized(1_000_000);

const jsonLine = (row) => `${JSON.stringify(row)}\n`;

export default {
  name: "jsonl",
  title: "1M rows from JSON Lines through an async step, 64 at once, to JSON Lines in order",
  per: { count: ROWS, unit: "row" },
  setUp: ({ dir }) => prepare(dir, ROWS, { line: jsonLine }),
  expected: ({ hash }) => hash,
  targets: [{ better: 2 }],
  sides: {
    async millrace(context) {
      const { readJsonl, writeJsonl } = await import("millrace/files");
      return millraceSide(context, readJsonl, writeJsonl);
    },

    async "readline, p-map"({ from, to }) {
      const { pMapIterable } = await import("p-map");
      return writing(to, () => {
        const lines = createInterface({ input: createReadStream(from), crlfDelay: Infinity });
        const rows = pMapIterable(lines, (line) => score(JSON.parse(line)), { concurrency: CONCURRENCY });
        return pipeline(inChunks(rows, jsonLine), createWriteStream(to, { highWaterMark: 1 << 20 }));
      });
    },
  },
};
