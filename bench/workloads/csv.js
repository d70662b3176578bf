import { createReadStream, createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { CONCURRENCY, millraceSide, prepare, score, writing } from "./files/customers.js";

const ROWS = 1_000_000;

const csvLine = (values) =>
  `${values.map((value) => (String(value).includes(",") ? `"${value}"` : value)).join(",")}\n`;

export default {
  name: "csv",
  title: "1M rows from CSV through an async step, 64 at once, to CSV in order",
  per: { count: ROWS, unit: "row" },
  setUp: ({ dir }) =>
    prepare(dir, ROWS, { header: (row) => csvLine(Object.keys(row)), line: (row) => csvLine(Object.values(row)) }),
  expected: ({ hash }) => hash,
  targets: [{ better: 3 }],
  sides: {
    async millrace(context) {
      const { readCsv, writeCsv } = await import("millrace/files");
      return millraceSide(context, readCsv, writeCsv);
    },

    async "csv-parse, p-map, csv-stringify"({ from, to }) {
      const { parse } = await import("csv-parse");
      const { stringify } = await import("csv-stringify");
      const { pMapIterable } = await import("p-map");
      return writing(to, () =>
        pipeline(
          createReadStream(from),
          parse({ columns: true }),
          (rows) => pMapIterable(rows, score, { concurrency: CONCURRENCY }),
          stringify({ header: true }),
          createWriteStream(to, { highWaterMark: 1 << 20 }),
        ),
      );
    },
  },
};
