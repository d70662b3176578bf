// Parquet through a flow, against the libraries that it is built on, used directly.
import { closeSync, fsyncSync, openSync } from "node:fs";
import { join } from "node:path";
import { sized } from "./support/size.js";
import { hashOf } from "./files/customers.js";
import { TABLES } from "./files/tables.js";

const SHAPES = {
  plain: TABLES.plain,
  typed: {
    title: "numbers, dates and nulls",
    count: sized(300_000),
    row: (n) => ({ id: BigInt(n), at: new Date(1.7e12 + n * 977), value: n % 11 ? n / 8 : null, ok: n % 3 === 0 }),
  },
  wide: TABLES.wide,
};
const GROUP_ROWS = 50_000;

const rowsOf = ({ count, row }) => Array.from({ length: count }, (_, n) => row(n));
const lineOf = (row) => `${Object.entries(row).join()}\n`;

async function writeWithLibrary(path, rows) {
  const { fileWriter, parquetWriteRows } = await import("hyparquet-writer");
  const columns = Object.keys(rows[0]).map((name) => ({ name }));
  await parquetWriteRows({ writer: fileWriter(path), rows, columns, rowGroupSize: GROUP_ROWS });
  const descriptor = openSync(path, "r+");
  fsyncSync(descriptor);
  closeSync(descriptor);
}

async function readWithLibrary(path, onRow) {
  const { asyncBufferFromFile, parquetMetadataAsync, parquetReadObjects } = await import("hyparquet");
  const file = await asyncBufferFromFile(path);
  const metadata = await parquetMetadataAsync(file);
  let rowEnd = 0;
  for (const group of metadata.row_groups) {
    const rowStart = rowEnd;
    rowEnd += Number(group.num_rows);
    for (const row of await parquetReadObjects({ file, metadata, rowStart, rowEnd })) onRow(row);
  }
}

const parquetCase = (action, name, fields) => ({
  name: `parquet-${action}-${name}`,
  group: `parquet-${action}`,
  title: `${action} Parquet: ${SHAPES[name].title}`,
  per: { count: SHAPES[name].count, unit: "row" },
  targets: [{ better: 0.8 }],
  ...fields,
});

function reading(name, shape) {
  const tally = (seen, row) => (seen.count++, (seen.last = row), seen);
  const result = ({ count, last }) => [count, lineOf(last)];
  return parquetCase("read", name, {
    setUp: ({ dir }) => writeWithLibrary(join(dir, "in.parquet"), rowsOf(shape)),
    expected: () => [shape.count, lineOf(shape.row(shape.count - 1))],
    sides: {
      async millrace({ dir }) {
        const [{ flow, reduce, run }, { readParquet }] = [await import("millrace"), await import("millrace/files")];
        const into = reduce(() => ({ count: 0 }), tally);
        const job = flow("read").collect(() => readParquet(join(dir, "in.parquet")), into);
        return { run: () => run(job, undefined), result };
      },
      hyparquet({ dir }) {
        async function run() {
          const seen = { count: 0 };
          await readWithLibrary(join(dir, "in.parquet"), (row) => tally(seen, row));
          return seen;
        }
        return { run, result };
      },
    },
  });
}

function writing(name, shape) {
  const side =
    (writerTo) =>
    async ({ dir }) => {
      const path = join(dir, "out.parquet");
      async function result() {
        const lines = [];
        await readWithLibrary(path, (row) => lines.push(lineOf(row)));
        return hashOf(lines);
      }
      return { run: await writerTo(path, rowsOf(shape)), result };
    };
  return parquetCase("write", name, {
    expected: () => hashOf(rowsOf(shape).map(lineOf)),
    sides: {
      millrace: side(async (path, rows) => {
        const [{ flow, run }, { writeParquet }] = [await import("millrace"), await import("millrace/files")];
        const job = flow("write").collect(() => rows, writeParquet(path));
        return () => run(job, undefined);
      }),
      "hyparquet-writer": side((path, rows) => () => writeWithLibrary(path, rows)),
    },
  });
}

export default Object.entries(SHAPES).flatMap(([name, shape]) => [reading(name, shape), writing(name, shape)]);
