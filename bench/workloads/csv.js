import { createHash } from "node:crypto";
import { closeSync, createReadStream, createWriteStream, mkdtempSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { converting, RELEASE } from "./cluster/csv-side.js";
import { onRedis } from "./cluster/sides.js";
import { CONCURRENCY, writing } from "./files/customers.js";
import { addTax, addTaxAsync, addToSums, csvField, ROWS, SHAPES, writeOrders } from "./files/orders.js";

const csvLine = (values) => `${values.map((value) => csvField(String(value))).join(",")}\n`;

/** One case for each shape of input. */
const onEveryShape = (group, title, { setUp, ...definition }) =>
  Object.entries(SHAPES).map(([shape, { title: input }]) => ({
    name: `${group}-${shape}`,
    group,
    title: `${title}; ${input}`,
    per: { count: ROWS, unit: "row" },
    setUp: (place) => setUp(place, shape),
    expected: ({ expected }) => expected,
    ...definition,
  }));

const inputs = new Map();

/** Writes a shape's file once for all cases, and works out its sums and the hash that every side's output must have. */
function inputOf({ dir, sharedDir }, shape) {
  if (!inputs.has(shape)) {
    const hash = createHash("sha256").update(csvLine(Object.keys(addTax(SHAPES[shape].row(0)))));
    const sums = new Map();
    const file = writeOrders(mkdtempSync(join(sharedDir, shape)), shape, (row) => {
      addToSums(sums, row);
      hash.update(csvLine(Object.values(addTax(row))));
    });
    inputs.set(shape, { ...file, sums, hash: hash.digest("hex") });
  }
  return { ...inputs.get(shape), to: join(dir, "output.csv") };
}

const expecting = (field) => (place, shape) => {
  const input = inputOf(place, shape);
  return { ...input, expected: input[field] };
};
const withTaxedRows = expecting("hash");
const withSums = expecting("sums");

/** Without `keepThreads`, each offloaded run starts and ends its own threads, and that is timed. */
const millrace = (name, keepThreads) => async (context) => {
  process.env.BENCH_TARGET = context.to;
  const { run } = await import("millrace");
  const module = new URL("./files/order-flows.js", import.meta.url);
  const { [name]: job } = await import(module);
  const once = () => run(job, { from: context.from }, { module, keepThreads });
  return name.startsWith("sum") ? once : writing(context.to, once);
};

/** Streams the rows of a file to `each`, and calls `afterChunk` between reads. */
async function loopOnUdsv() {
  const { inferSchema, initParser } = await import("udsv");
  return async (from, each, afterChunk) => {
    let parser;
    let rest = "";
    for await (const chunk of createReadStream(from, { encoding: "utf8" })) {
      // uDSV misreads a chunk that ends between a CR and its LF.
      const end = chunk.endsWith("\r") ? -1 : chunk.length;
      const text = rest + chunk.slice(0, end);
      rest = chunk.slice(end);
      parser ??= initParser(inferSchema(text));
      parser.chunk(text, parser.stringObjs, (row) => void each(row));
      afterChunk?.();
    }
    parser.end();
  };
}

/** DuckDB runs no user code, so it is the ceiling and not a peer. */
async function duckDb(from) {
  const { DuckDBInstance } = await import("@duckdb/node-api");
  const connection = await (await DuckDBInstance.create()).connect();
  return { connection, table: `read_csv('${from}', all_varchar = true)` };
}

const asyncStep = onEveryShape("csv-async", "1M rows from CSV through an async step, 64 at once, to CSV in order", {
  setUp: withTaxedRows,
  targets: [{ better: 4 }],
  sides: {
    async millrace({ from, to }) {
      const { flow, run } = await import("millrace");
      const { readCsv, writeCsv } = await import("millrace/files");
      const options = { concurrency: CONCURRENCY, into: writeCsv(to) };
      const job = flow("file").mapJoin(() => readCsv(from), flow("row").step("tax", addTaxAsync), options);
      return writing(to, () => run(job, undefined));
    },

    async "csv-parse, p-map, csv-stringify"({ from, to }) {
      const { parse } = await import("csv-parse");
      const { stringify } = await import("csv-stringify");
      const { pMapIterable } = await import("p-map");
      return writing(to, () =>
        pipeline(
          createReadStream(from),
          parse({ columns: true }),
          (rows) => pMapIterable(rows, addTaxAsync, { concurrency: CONCURRENCY }),
          stringify({ header: true }),
          createWriteStream(to, { highWaterMark: 1 << 20 }),
        ),
      );
    },
  },
});

const transform = onEveryShape("csv-transform", "1M rows from CSV through a function to CSV", {
  setUp: withTaxedRows,
  targets: [
    { side: "millrace offloaded", label: "offloaded", better: 1.3 },
    { side: "millrace in place", label: "in place", better: 1 },
  ],
  sides: {
    "millrace offloaded": millrace("transformOffloaded"),
    "millrace with kept threads": millrace("transformOffloaded", true),
    "millrace in place": millrace("transformInPlace"),

    async "a loop on uDSV"({ from, to, columns }) {
      const eachRow = await loopOnUdsv();
      return writing(to, async () => {
        const file = openSync(to, "w");
        let text = csvLine([...columns, "tax"]);
        const flush = () => (text = (writeSync(file, text), ""));
        const add = (row) => {
          addTax(row);
          for (const column of columns) text += `${csvField(row[column])},`;
          text += `${row.tax}\n`;
        };
        await eachRow(from, add, flush);
        flush();
        closeSync(file);
      });
    },

    async "baseline DuckDB"({ from, to }) {
      const { connection, table } = await duckDb(from);
      return writing(to, () => connection.run(`copy (select *, cents::int // 5 as tax from ${table}) to '${to}'`));
    },
  },
});

const groupAndSum = onEveryShape("csv-sum", "1M rows from CSV, filtered, grouped and summed", {
  setUp: withSums,
  targets: [
    { side: "millrace offloaded", label: "offloaded", better: 1.3 },
    { side: "millrace in place", label: "in place", better: 0.9 },
  ],
  sides: {
    "millrace offloaded": millrace("sumOffloaded"),
    "millrace with kept threads": millrace("sumOffloaded", true),
    "millrace in place": millrace("sumInPlace"),

    async "a loop on uDSV"({ from }) {
      const eachRow = await loopOnUdsv();
      return async () => {
        const sums = new Map();
        await eachRow(from, (row) => addToSums(sums, row));
        return sums;
      };
    },

    async "baseline DuckDB"({ from }) {
      const { connection, table } = await duckDb(from);
      const query = `select region, sum(cents::int)::double from ${table} where cents::int >= 25000 group by region`;
      return async () => new Map((await connection.runAndReadAll(query)).getRows());
    },
  },
});

const onCluster = onEveryShape("csv-cluster", "1M rows from CSV through a function to CSV, on two cluster workers", {
  skip: onRedis.skip,
  setUp: async (place, shape) => ({ ...withTaxedRows(place, shape), ...(await onRedis.setUp(place)) }),
  targets: [{ better: 10, metric: "coordinatorCpuTime", label: "the coordinator's CPU for each row" }],
  sides: { millrace: converting("join"), ...(RELEASE && { "release 0.1.0": converting("step", RELEASE) }) },
});

export default [...asyncStep, ...transform, ...groupAndSum, ...onCluster];
