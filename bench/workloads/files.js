// Files unlike those of the headline cases. The target is to be no slower than the fastest peer, or than the loop
// that a user would write.
import { spawn } from "node:child_process";
import { createReadStream, createWriteStream, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { createGunzip, createGzip, gzipSync } from "node:zlib";
import { sized } from "./support/size.js";
import { hashOf, prepare } from "./files/customers.js";
import { csvLine, csvText, jsonLine, jsonText, TABLES, rowsOf } from "./files/tables.js";

const fileCase = (name, table, fields) => ({
  name: `files-${name}-${table}`,
  title: `${name}: ${TABLES[table].title}`,
  per: { count: TABLES[table].count * (TABLES[table].repeats ?? 1), unit: "row" },
  targets: [{ better: 1 }],
  runs: 3,
  ...fields,
});

/** Small files are done many times over. Gives the last result. */
const repeating = (table, once) => async () => {
  for (let left = TABLES[table].repeats ?? 1; left > 1; left--) await once();
  return once();
};

const bytesOf = (path) =>
  path.endsWith(".gz") ? createReadStream(path).pipe(createGunzip({ chunkSize: 65_536 })) : createReadStream(path);

/** Each reader is `async (path) => (onRow) => promise`. The count of rows and the last of them are checked. */
function reading(name, table, file, toText, readers, toItem = (row) => row) {
  const side =
    (reader) =>
    async ({ dir }) => {
      const read = await reader(join(dir, file));
      return repeating(table, async () => {
        const seen = { count: 0, last: undefined };
        await read((row) => void (seen.count++, (seen.last = row)));
        return { count: seen.count, last: JSON.stringify(seen.last) };
      });
    };
  const { count, row } = TABLES[table];
  return fileCase(name, table, {
    setUp({ dir }) {
      const text = toText(rowsOf(table));
      writeFileSync(join(dir, file), file.endsWith(".gz") ? gzipSync(text) : text);
    },
    expected: () => ({ count, last: JSON.stringify(toItem(row(count - 1))) }),
    sides: Object.fromEntries(Object.entries(readers).map(([name, reader]) => [name, side(reader)])),
  });
}

const millraceReader = (name, options) => async (path) => {
  const [{ flow, reduce, run }, files] = [await import("millrace"), await import("millrace/files")];
  const source = files[name](path, await options?.());
  const visit = (onRow) =>
    reduce(
      () => 0,
      (_, row) => (onRow(row), 0),
    );
  const job = flow("read").collect(() => source, visit);
  return (onRow) => run(job, onRow);
};

const papaReader = (converter) => async (path) => {
  const [{ default: papa }, convert] = [await import("papaparse"), await converter?.()];
  return (onRow) =>
    new Promise((complete, error) => {
      const chunk = ({ data }) => data.forEach((row) => onRow(convert ? convert(row) : row));
      papa.parse(bytesOf(path).setEncoding("utf8"), { header: true, skipEmptyLines: true, chunk, complete, error });
    });
};

const lineReader = (convert) => async (path) => (onRow) =>
  new Promise((resolve) => {
    const lines = createInterface({ input: bytesOf(path), crlfDelay: Infinity });
    lines.on("line", (line) => onRow(convert(line))).on("close", resolve);
  });

async function customerSchema() {
  const { z } = await import("zod");
  const text = z.string();
  return z.object({ id: text, name: text, email: text, city: text, amount: z.coerce.number(), joined: text });
}

/** The peer writes in large pieces, and syncs as Millrace does. It neither guards formulas nor checks values. */
function writing(name, table, file, writer, toLine, header = () => "") {
  const side =
    (writerTo) =>
    async ({ dir }) => {
      const path = join(dir, file);
      return { run: repeating(table, await writerTo(path, rowsOf(table))), result: () => hashOf(bytesOf(path)) };
    };
  function* pieces(rows) {
    let piece = header(rows[0]);
    for (const row of rows) {
      if ((piece += toLine(row)).length < 65_536) continue;
      yield piece;
      piece = "";
    }
    yield piece;
  }
  return fileCase(name, table, {
    expected: () => hashOf(pieces(rowsOf(table))),
    sides: {
      millrace: side(async (path, rows) => {
        const [{ flow, run }, files] = [await import("millrace"), await import("millrace/files")];
        const job = flow("write").collect(() => rows, files[writer](path));
        return () => run(job, undefined);
      }),
      loop: side((path, rows) => () => {
        const zip = file.endsWith(".gz") ? [createGzip()] : [];
        return pipeline(pieces(rows), ...zip, createWriteStream(path, { highWaterMark: 1 << 20, flush: true }));
      }),
    },
  });
}

const local = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Times a whole process, between two pipes. */
const piping =
  (...args) =>
  ({ from }) =>
  () => {
    const child = spawn(process.execPath, args, { stdio: ["pipe", "pipe", "ignore"] });
    createReadStream(from).pipe(child.stdin);
    return hashOf(child.stdout);
  };

const csvReaders = { millrace: millraceReader("readCsv"), "Papa Parse": papaReader() };
const jsonReaders = { millrace: millraceReader("readJsonl"), readline: lineReader(JSON.parse) };
const lineReaders = { millrace: millraceReader("readLines"), readline: lineReader((line) => line) };
const csvHeader = (row) => csvLine(Object.keys(row));
const csvRow = (row) => csvLine(Object.values(row));
const FLAT = ["plain", "wide", "quoted", "unicode", "huge", "tiny"];
const ALL = [...FLAT, "nested", "varied"];
const PIPED_ROWS = sized(400_000);
const FOLDERS = 500;

export default [
  ...FLAT.map((table) => reading("read-csv", table, "in.csv", csvText, csvReaders)),
  ...ALL.map((table) => reading("read-jsonl", table, "in.jsonl", jsonText, jsonReaders)),
  ...["plain", "unicode", "huge"].map((table) =>
    reading("read-lines", table, "in", jsonText, lineReaders, JSON.stringify),
  ),
  reading("read-gzip", "plain", "in.jsonl.gz", jsonText, jsonReaders),
  reading(
    "read-schema",
    "plain",
    "in.csv",
    csvText,
    {
      millrace: millraceReader("readCsv", async () => ({ schema: await customerSchema() })),
      "Papa Parse": papaReader(async () => (await customerSchema()).parse),
    },
    (row) => ({ ...row, amount: Number(row.amount) }),
  ),
  ...FLAT.map((table) => writing("write-csv", table, "out.csv", "writeCsv", csvRow, csvHeader)),
  ...ALL.map((table) => writing("write-jsonl", table, "out.jsonl", "writeJsonl", jsonLine)),
  writing("write-gzip", "plain", "out.jsonl.gz", "writeJsonl", jsonLine),
  fileCase("pipe", "plain", {
    title: "JSON Lines from standard input to standard output, with the command line's start-up",
    per: { count: PIPED_ROWS, unit: "row" },
    setUp: ({ dir }) => prepare(dir, PIPED_ROWS, { line: jsonLine }),
    expected: ({ hash }) => hash,
    sides: {
      millrace: piping(local("../../dist/cli.js"), "run", local("files/pipe-flow.js")),
      readline: piping(local("files/pipe-loop.js")),
    },
  }),
  {
    name: "files-glob",
    title: "list 10,000 of 20,000 files in 500 folders, sorted",
    setUp({ dir }) {
      for (let folder = 0; folder < FOLDERS; folder++) {
        const path = join(dir, `${folder % 20}`, `${folder}`);
        mkdirSync(path, { recursive: true });
        for (let file = 0; file < 40; file++) writeFileSync(join(path, `${file}.${file % 2 ? "csv" : "txt"}`), "");
      }
    },
    expected: FOLDERS * 20,
    targets: [{ better: 1 }, { within: 1.25, against: "baseline tinyglobby" }],
    sides: {
      async millrace({ dir }) {
        const [{ count, flow, run }, { glob }] = [await import("millrace"), await import("millrace/files")];
        const job = flow("list").collect(() => glob("**/*.csv", { cwd: dir }), count());
        return () => run(job, undefined);
      },
      async "baseline tinyglobby"({ dir }) {
        const { glob } = await import("tinyglobby");
        return async () => (await glob("**/*.csv", { cwd: dir, absolute: true })).sort().length;
      },
      readdir:
        ({ dir }) =>
        () =>
          readdirSync(dir, { recursive: true })
            .filter((path) => path.endsWith(".csv"))
            .map((path) => join(dir, path))
            .sort().length,
    },
  },
];
