import { createReadStream, readFileSync } from "node:fs";
import { DuckDBInstance } from "@duckdb/node-api";
import { flow, run } from "millrace";
import { readParquet, writeParquet } from "millrace/files";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { collect, itemsOf, openCollector, pass, useFolder } from "./support.js";

const file = useFolder();
const duckdb = await (
  await DuckDBInstance.create(":memory:", { threads: "1", autoinstall_known_extensions: "false" })
).connect();
const query = async (sql: string) => (await duckdb.runAndReadAll(sql)).getRowObjectsJS();
async function savedByDuckdb(select: string, options = "", name = "in.parquet") {
  await duckdb.run(`COPY (${select}) TO '${file(name)}' (FORMAT parquet ${options})`);
  return file(name);
}

describe("writeParquet", () => {
  const typed = {
    text: "=é😀",
    double: 0.1,
    int64: -(2n ** 63n),
    boolean: true,
    at: new Date(1.7e12 + 1),
    bytes: new Uint8Array([0, 255]),
    json: { id: 2n ** 60n, tags: ["a"] },
  };
  const nulls = Object.fromEntries(Object.keys(typed).map((name) => [name, null]));

  it("keeps types, also of columns that are null for a whole row group, as DuckDB agrees", async () => {
    await collect(writeParquet(file("out.parquet")), [...Array(50_001).fill(nulls), typed]);
    const from = `FROM '${file("out.parquet")}'`;
    expect((await query(`DESCRIBE ${from}`)).map((column) => column.column_type as string).join()).toBe(
      "VARCHAR,DOUBLE,BIGINT,BOOLEAN,TIMESTAMP WITH TIME ZONE,BLOB,JSON",
    );
    const json = '{"id":1152921504606846976,"tags":["a"]}';
    expect(await query(`${from} WHERE text = '=é😀' AND double > 0`)).toEqual([
      { ...typed, bytes: Buffer.from(typed.bytes), json },
    ]);
    expect(await query(`SELECT count(*) AS n, count(COLUMNS('json|boolean')) ${from}`)).toEqual([
      { n: 50_002n, json: 1n, boolean: 1n },
    ]);
    expect((await itemsOf(readParquet(file("out.parquet")))).slice(-2)).toEqual([nulls, typed]);
  });

  it.each([1, 2, 129, 1000])("keeps %i rising ids and times, with gaps of any size", async (length) => {
    const rows = Array.from({ length }, (_, n) => ({
      id: n % 7 === 3 ? null : n === length - 1 ? 2n ** 63n - 1n : BigInt(n) ** 6n,
      at: new Date(1.7e12 + (n >> 1) * 977),
    }));
    await collect(writeParquet(file("out.parquet")), rows);
    expect(await query(`FROM '${file("out.parquet")}'`)).toEqual(rows);
    expect(await query(`FROM '${file("out.parquet")}' WHERE "at" = to_timestamp(1.7e9)`)).toEqual(rows.slice(0, 2));
    expect(await itemsOf(readParquet(file("out.parquet")))).toEqual(rows);
  });

  it("refuses a value that its column cannot hold, until the column is given the type in the advice", async () => {
    const rows = [{ a: 1 }, { a: "n/a" }];
    await expect(collect(writeParquet(file("out")), rows)).rejects.toThrow('set `types: { "a": "string" }`');
    await collect(writeParquet(file("out"), { types: { a: "string" } }), rows);
    expect(await itemsOf(readParquet(file("out")))).toEqual([{ a: "1" }, { a: "n/a" }]);
  });

  it("keeps nothing of a refused row, not even its types", async () => {
    const collection = await openCollector(writeParquet(file("out"), { types: { n: "int32" } }));
    await collection.add({ a: null, n: 1 });
    for (const row of [{ a: 1, n: 0.5 }, { n: 2 ** 31 }, { a: "\ud83d" }, { a: 2n ** 63n }, { other: 1 }]) {
      expect(() => collection.add(row)).toThrow();
    }
    await collection.add({ a: "x", n: 2n });
    expect(() => collection.add({ a: 1 })).toThrow();
    await collection.finish();
    expect(await query(`FROM read_parquet('${file("out")}')`)).toEqual([
      { a: null, n: 1 },
      { a: "x", n: 2 },
    ]);
  });

  it("writes no rows, and failures of any kind", async () => {
    await collect(writeParquet(file("out")), []);
    expect(await itemsOf(readParquet(file("out")))).toEqual([]);
    await collect(writeParquet(file("out"), { columns: ["a"] }), []);
    expect(await query(`SELECT a FROM read_parquet('${file("out")}')`)).toEqual([]);
    const failures = [1, { a: 2 }].map((input) => ({ input, error: new Error("no") }));
    await collect(writeParquet(file("out")), failures);
    expect((await itemsOf(readParquet(file("out")))).flatMap(Object.values)).toEqual(["1", "no", '{"a":2}', "no"]);
  });
});

describe("readParquet", () => {
  it.each(["snappy", "zstd", "gzip"])("keeps the types of a file that DuckDB compressed with %s", async (codec) => {
    const values = `1::int AS i, 9007199254740993 AS big, 1.25::decimal(9,2) AS price, -0.05::decimal(18,2) AS d18,
      0::decimal(18,0) AS zero, NULL::decimal(20,1) AS none, -12345678901234567890.123::decimal(38,3) AS d38,
      '\\xFF'::blob AS bytes, 'b'::enum('a', 'b') AS kind, date '2020-01-02' AS day, [1, NULL] AS list,
      {'x': 'é'} AS struct, 7 AS __proto__`;
    const [row] = await itemsOf(readParquet(await savedByDuckdb(`SELECT ${values}`, `, COMPRESSION ${codec}`)));
    expect(Object.entries(row)).toEqual(
      Object.entries({
        ...{ i: 1, big: 9007199254740993n, price: 1.25, d18: "-0.05", zero: "0", none: null },
        ...{ d38: "-12345678901234567890.123", bytes: new Uint8Array([255]), kind: "b", day: new Date("2020-01-02") },
        ...{ list: [1, null], struct: { x: "é" }, ["__proto__"]: 7 },
      }),
    );
  });

  it("keeps wide decimals and the keys of maps at any depth", async () => {
    const wide = "12345678901234567.891::decimal(20,3)";
    const path = await savedByDuckdb(`SELECT [[${wide}, NULL], NULL] AS list, {'a': {'b': [${wide}]}, 'c': 1} AS struct,
      MAP {${wide}: [{'d': -${wide}}]} AS map, MAP {'__proto__': 1} AS odd, MAP {date '2020-01-02': 1.5} AS days,
      [NULL, MAP {}]::map(int, int)[] AS empty`);
    const text = "12345678901234567.891";
    expect(await itemsOf(readParquet(path))).toEqual([
      {
        ...{ list: [[text, null], null], struct: { a: { b: [text] }, c: 1 }, map: { [text]: [{ d: `-${text}` }] } },
        ...{ odd: { ["__proto__"]: 1 }, days: { "2020-01-02T00:00:00.000Z": 1.5 }, empty: [null, {}] },
      },
    ]);
  });

  it("gives a time of day as text", async () => {
    const path = await savedByDuckdb(
      `SELECT time '09:30:01' AS a, [time '23:59:59.00025', NULL] AS b, time '00:00' AS c`,
    );
    expect(await itemsOf(readParquet(path))).toEqual([{ a: "09:30:01", b: ["23:59:59.00025", null], c: "00:00:00" }]);
  });

  describe("a VARIANT", () => {
    const wide = "-12345678901234567890.123";
    const cases: [sql: string, value: unknown][] = [
      [`${wide}::decimal(38,3)`, wide],
      ["1234567890123456.7::decimal(18,1)", "1234567890123456.7"],
      ["12345678901234.5::decimal(18,1)", 12345678901234.5],
      ["-0.05::decimal(38,3)", -0.05],
      ["0.3::decimal(4,1)", 0.3],
      ["[true, false, NULL]", [true, false, null]],
      [
        "[(-1)::tinyint::variant, (-300)::smallint::variant, 70000::variant, 0.5::float::variant]",
        [-1, -300, 70000, 0.5],
      ],
      ["9007199254740993", 9007199254740993n],
      ["0.1::double", 0.1],
      ["'é'", "é"],
      ["repeat('é', 99)", "é".repeat(99)],
      ["'\\xFF'::blob", new Uint8Array([255])],
      ["time '09:30:01.25'", "09:30:01.25"],
      ["date '2020-01-02'", new Date("2020-01-02")],
      ["timestamp '2020-01-02 03:04:05'", new Date("2020-01-02T03:04:05Z")],
      ["timestamp_ns '2020-01-02 03:04:05'", new Date("2020-01-02T03:04:05Z")],
      ["'00112233-4455-6677-8899-aabbccddeeff'::uuid", "00112233-4455-6677-8899-aabbccddeeff"],
      ["range(300)", Array.from({ length: 300 }, (_, n) => BigInt(n))],
      [`{'value': [${wide}], 'none': NULL, '__proto__': 1}`, { value: [wide], none: null, ["__proto__"]: 1 }],
      ["{'value': 'text', 'other': 0}", { value: "text", other: 0 }],
      ["{'other': 1}", { other: 1 }],
      ["NULL", null],
    ];
    const rowsOf = (some: typeof cases) => some.map(([sql]) => `SELECT (${sql})::variant AS v`).join(" UNION ALL ");

    it.each(["boolean", "decimal(38,3)", "blob", "bigint[]", 'struct("value" decimal(23,3)[], other int)'])(
      "keeps its values when it is shredded as %s",
      async (type) => {
        const path = await savedByDuckdb(rowsOf(cases), `, SHREDDING {'v': '${type}'}`);
        expect(await itemsOf(readParquet(path))).toStrictEqual(cases.map(([, v]) => ({ v })));
      },
    );

    it("keeps its values when DuckDB chooses how to shred it", async () => {
      for (const each of cases) {
        expect(await itemsOf(readParquet(await savedByDuckdb(rowsOf([each]))))).toStrictEqual([{ v: each[1] }]);
      }
    });

    it("gives times as text if a Date would cut one", async () => {
      const select = "SELECT 1::variant AS v UNION ALL SELECT make_timestamp(1)::variant";
      const path = await savedByDuckdb(select, ", SHREDDING {'v': 'int'}");
      expect(await itemsOf(readParquet(path))).toEqual([{ v: 1 }, { v: "1970-01-01T00:00:00.000001Z" }]);
    });
  });

  it("gives a column of timestamps as text if a Date would cut any of them", async () => {
    const select = `SELECT make_timestamp(n * 1000) AS whole, make_timestamp(-(n // 4999)) AS late,
      [timestamp_ns '2024-01-02 03:04:05.000000007'] AS nanos, timestamp 'infinity' AS never FROM range(5000) t(n)`;
    const path = await savedByDuckdb(select, ", ROW_GROUP_SIZE 2048");
    const logs: string[] = [];
    const { items } = await pass(readParquet(path), undefined, { log: (message) => logs.push(message) });
    const nanos = ["2024-01-02T03:04:05.000000007Z"];
    expect(items[0]).toEqual({ whole: new Date(0), late: "1970-01-01T00:00:00.000000Z", nanos, never: Infinity });
    expect([items[4999].late, logs.length]).toEqual(["1969-12-31T23:59:59.999999Z", 2]);
    expect((await itemsOf(readParquet(path, { timestamps: "date" })))[4999].late).toEqual(new Date(-1));
    expect((await itemsOf(readParquet(path, { timestamps: "text" })))[1].whole).toBe("1970-01-01T00:00:00.001000Z");
  });

  it("resumes after any row, reads chosen columns, and names the row that a schema refuses", async () => {
    const path = await savedByDuckdb("SELECT n::int AS n, 'x' AS other FROM range(5000) t(n)", ", ROW_GROUP_SIZE 2048");
    const source = readParquet(path, { columns: ["n"], schema: z.strictObject({ n: z.number().max(4998) }) });
    const { items, cursors } = await pass(source);
    expect(items.slice(-2)).toEqual([{ n: 4998 }, { bad: { n: 4999 }, code: "BAD_ROW", line: 5000 }]);
    for (const at of [0, 2047, 2048, 4999]) expect(await itemsOf(source, cursors[at]())).toEqual(items.slice(at + 1));
  });

  it("takes several files, gzip and a stream", async () => {
    const path = await savedByDuckdb("SELECT 1 AS n");
    await collect(writeParquet(file("b.gz")), [{ n: 2 }]);
    expect(await itemsOf(readParquet([path, file("b.gz")]))).toEqual([{ n: 1 }, { n: 2 }]);
    expect(await itemsOf(readParquet(createReadStream(path)))).toEqual([{ n: 1 }]);
  });

  it("names a file that is missing, is not Parquet or lacks a column", async () => {
    const path = await savedByDuckdb("SELECT 1 AS n");
    for (const bad of [
      file("none"),
      file("empty", ""),
      file("text", "a,b\n1,2\n3,4\n"),
      file("cut", readFileSync(path).subarray(0, 40)),
    ]) {
      await expect(itemsOf(readParquet(bad))).rejects.toMatchObject({ code: "READ_FAILED", file: bad });
    }
    await expect(itemsOf(readParquet(path, { columns: ["N"] }))).rejects.toThrow("no column 'N'. The file has n");
  });
});

it("copies Parquet to the same bytes after interruptions, and not from a file that has changed", async () => {
  const path = await savedByDuckdb("SELECT n::int AS n, n || 'é' AS text FROM range(3000) t(n)");
  function copy(out: string, journal?: string, stopAt?: number) {
    const controller = new AbortController();
    const step = flow<any>("row").step("pass", (row) => (row.n === stopAt && controller.abort(), row));
    const job = flow("copy").mapJoin(() => readParquet(path), step, { into: writeParquet(file(out)) });
    return run(job, undefined, { journal, signal: controller.signal });
  }
  await copy("unbroken");
  for (const stopAt of [10, 2500]) await expect(copy("resumed", file("run.db"), stopAt)).rejects.toThrow();
  const original = readFileSync(path);
  await savedByDuckdb("SELECT 1 AS n");
  await expect(copy("resumed", file("run.db"))).rejects.toMatchObject({ code: "SOURCE_CHANGED" });
  file("in.parquet", original);
  expect((await copy("resumed", file("run.db"))).rows).toBe(3000);
  expect(readFileSync(file("resumed")).equals(readFileSync(file("unbroken")))).toBe(true);
});
