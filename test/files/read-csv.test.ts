import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { readCsv } from "millrace/files";
import * as v from "valibot";
import { describe, expect, expectTypeOf, it } from "vitest";
import { z } from "zod";
import { itemsOf, pass, useFolder, utf16be } from "./support.js";

const file = useFolder();
const read = (content, options = {}) => itemsOf(readCsv(file("in.csv", content), options));

describe("files as people save them", () => {
  const clean = 'name,city\nZoë,"Paris, FR"\nBob,Köln\n';
  it.each(
    Object.entries({
      "a clean file": clean,
      "no last line end": clean.trimEnd(),
      CRLF: clean.replaceAll("\n", "\r\n"),
      CR: clean.replaceAll("\n", "\r"),
      "doubled CRs": clean.replaceAll("\n", "\r\r\n"),
      "mixed line ends": clean.replace("\n", "\r\n"),
      "a byte order mark": `\ufeff${clean}`,
      "UTF-16LE": Buffer.from(`\ufeff${clean}`, "utf16le"),
      "UTF-16BE": utf16be(`\ufeff${clean}`),
      semicolons: "name;city\nZoë;Paris, FR\nBob;Köln\n",
      tabs: "name\tcity\nZoë\tParis, FR\nBob\tKöln\n",
      bars: "name|city\nZoë|Paris, FR\nBob|Köln\n",
      "a sep= line": "sep=:\nname:city\nZoë:Paris, FR\nBob:Köln\n",
      "empty rows": '\n,\nname,city\n\nZoë,"Paris, FR"\n,\n  \nBob,Köln\n\n',
      "empty columns at the end": 'name,city,,\nZoë,"Paris, FR",,\nBob,Köln,,\n',
      "a space after each comma": 'name, city\nZoë, "Paris, FR"\nBob, Köln\n',
      "a space after most commas": 'name, city\nZoë,"Paris, FR"\nBob, Köln\n',
      "quotes everywhere": '"name","city"\r\n"Zoë","Paris, FR"\r\n"Bob","Köln"\r\n',
    }),
  )("reads %s", async (_name, content) => {
    expect(await read(content)).toEqual([
      { name: "Zoë", city: "Paris, FR" },
      { name: "Bob", city: "Köln" },
    ]);
  });

  it("decompresses by extension, and takes a file URL", async () => {
    expect(await itemsOf(readCsv(pathToFileURL(file("in.CSV.GZ", gzipSync("a\n1\n")))))).toEqual([{ a: "1" }]);
  });

  it("is not misled by decimal commas", async () => {
    expect(await read("price, net;tax\n1,5;0\n2,5;1\n")).toEqual([
      { "price, net": "1,5", tax: "0" },
      { "price, net": "2,5", tax: "1" },
    ]);
  });

  it("is not misled by a delimiter in a quoted name", async () => {
    expect(await read('x,"y;z"\n1;2,3\n')).toEqual([{ x: "1;2", "y;z": "3" }]);
  });

  it("keeps values as they are written", async () => {
    expect(await read('a,b,c\n007, x ,"1\r"\r\n"",,\n5" nail,,\n')).toEqual([
      { a: "007", b: " x ", c: "1\r" },
      { a: "", b: "", c: "" },
      { a: '5" nail', b: "", c: "" },
    ]);
  });

  it("keeps spaces inside quotes where it trims by itself", async () => {
    const content = 'a, b\n1  , " x "\n';
    expect(await read(content)).toEqual([{ a: "1", b: " x " }]);
    expect(await read(content, { trim: true })).toEqual([{ a: "1", b: "x" }]);
  });

  it.each(["", "\n\n", "a,b", "\ufeffa,b\r\n"])("finds no rows in %j", async (content) => {
    expect(await read(content)).toEqual([]);
  });

  it("treats __proto__ as any other column", async () => {
    const [row] = await read("__proto__,constructor\n1,2\n");
    expect(JSON.stringify(row)).toBe('{"__proto__":"1","constructor":"2"}');
  });
});

describe("options", () => {
  it("names the columns of a file with no header", async () => {
    expect(await read("1;2\n", { columns: ["a", "b"] })).toEqual([{ a: "1", b: "2" }]);
    expect(await read("1,\n2,3\n4,5\n", { columns: ["a", "b"] })).toHaveLength(3);
    expect(await read("x,x\n1,2\n", { columns: ["a", "b"], skipLines: 1 })).toEqual([{ a: "1", b: "2" }]);
  });

  it("takes a delimiter, trims, and can leave quotes alone", async () => {
    expect(await read("a::b\n 1 ::2\n", { delimiter: "::", trim: true })).toEqual([{ a: "1", b: "2" }]);
    expect(await read('a\tb\r\n"Al" Y\t"\r\n', { quotes: false })).toEqual([{ a: '"Al" Y', b: '"' }]);
  });

  it.each([
    { encoding: "klingon" },
    { delimiter: '"' },
    { skipLines: -1 },
    { maxRowBytes: 0 },
    { columns: ["a", "a"] },
    { schema: {} },
    { trim: "no" },
  ])("refuses %j at once", (options: any) => expect(() => readCsv("in.csv", options)).toThrow(Object.keys(options)[0]));

  it("refuses a missing path at once", () => {
    expect(() => readCsv(undefined as any)).toThrow("readCsv() needs its path");
  });
});

describe("encodings", () => {
  const windows = Buffer.from("item,price\ntea,1\ncaf\xe9,\x802\n", "latin1");

  it("names the line with invalid bytes, and the option", async () => {
    await expect(read(windows)).rejects.toThrow(/in\.csv:3: .*not valid utf-8.*`encoding`/);
  });

  it("decodes the encoding it is given", async () => {
    expect((await read(windows, { encoding: "windows-1252" }))[1]).toEqual({ item: "café", price: "€2" });
  });

  it("does not take UTF-16 without a mark for UTF-8", async () => {
    const bytes = Buffer.from("a,b\n1,2\n", "utf16le");
    await expect(read(bytes)).rejects.toMatchObject({ code: "BAD_ENCODING" });
    expect(await read(bytes, { encoding: "utf-16le" })).toEqual([{ a: "1", b: "2" }]);
  });

  it("refuses a file that ends inside a character", async () => {
    await expect(read(Buffer.from("a\né").subarray(0, -1))).rejects.toMatchObject({ code: "BAD_ENCODING", line: 2 });
  });
});

describe("bad rows", () => {
  it.each([
    ["1", "1 field, but the header has 2"],
    ["1,2,", "3 fields, but the header has 2"],
    ['"1"x,2', "not doubled"],
    ['1,"2', "never closed"],
    ["a,b", "repeats the header"],
    ['\ufeff"a","b"', "repeats the header"],
  ])("reports %j with its line and carries on", async (row, message) => {
    const { items, errors } = await pass(readCsv(file("in.csv", `a,b\n"x\ny",0\n${row}\n3,4\n`)));
    expect(items).toEqual([
      { a: "x\ny", b: "0" },
      { bad: row, code: "BAD_ROW", line: 4 },
      { a: "3", b: "4" },
    ]);
    expect(errors[0].message).toContain(`in.csv:4: `);
    expect(errors[0].message).toContain(message);
  });

  it("does not let an open quote swallow the rows up to the next one", async () => {
    expect(await read('a,b\n1,"x\n2,y\n3,"z"\n')).toEqual([
      { bad: '1,"x', code: "BAD_ROW", line: 2 },
      { a: "2", b: "y" },
      { a: "3", b: "z" },
    ]);
  });

  it("gives up on an open quote after the size limit, and loses no row", async () => {
    const items = await read(`a,b\n1,"x\n${`2,${"y".repeat(2000)}\n`.repeat(10_000)}`);
    expect(items[0]).toEqual({ bad: '1,"x', code: "BAD_ROW", line: 2 });
    expect(items.filter((item) => item.a === "2")).toHaveLength(10_000);
  });

  it("reports a late value under a nameless column", async () => {
    expect((await read(`a,b,\n${"1,2,\n".repeat(200)}1,2,3\n`)).at(-1)).toMatchObject({ code: "BAD_ROW", line: 202 });
  });

  it.each([
    ["one line", "x".repeat(200_000), 4],
    ["many lines", `"${"x,y\n".repeat(50_000)}"`, 50_004],
  ])("reports a row of %s past the size limit, and reads it under a higher one", async (_name, value, nextLine) => {
    const content = `a,b\n1,2\n${value},3\n4\n`;
    expect(await read(content, { maxRowBytes: 1000 })).toMatchObject([
      { a: "1" },
      { code: "ROW_TOO_LARGE", line: 3 },
      { bad: "4", line: nextLine },
    ]);
    expect((await read(content))[1].a).toHaveLength(200_000);
  });

  it("reports a row of millions of broken quotes in little memory", () => {
    const script = `
      const { readCsv } = await import("millrace/files");
      await readCsv(process.argv[1])[Symbol.asyncIterator]().next().catch((error) => console.log(error.message));`;
    const path = file("in.csv", `a,b\n${'"a'.repeat(4e6)}\n`);
    const args = ["--max-old-space-size=100", "--input-type=module", "-e", script, path];
    expect(String(execFileSync(process.execPath, args))).toContain("in.csv:2: a quoted field is never closed");
  });

  it("throws a bad row's error when iterated outside a flow", async () => {
    await expect(readCsv(file("in.csv", "a,b\n1\n"))[Symbol.asyncIterator]().next()).rejects.toThrow("in.csv:2:");
  });
});

describe("bad files", () => {
  it("names a file that is missing, a folder, or damaged gzip", async () => {
    await expect(itemsOf(readCsv(file("none.csv")))).rejects.toThrow("none.csv: cannot read: no such file");
    await expect(itemsOf(readCsv(file(".")))).rejects.toThrow("it is a folder");
    await expect(itemsOf(readCsv(file("a.gz", "a,b\n1,2\n")))).rejects.toThrow("not gzip");
    await expect(itemsOf(readCsv(file("b.gz", gzipSync("a,b\n1,2\n").subarray(0, -9))))).rejects.toThrow("cut short");
  });

  it.each([9, 900_000])(
    "reads joined gzip files and %i bytes of padding, but loses no data behind it",
    async (count) => {
      const parts = [gzipSync("a\n1\n"), gzipSync("2\n"), Buffer.alloc(count), gzipSync("3\n")];
      expect(await itemsOf(readCsv(file("a.gz", Buffer.concat(parts.slice(0, 3)))))).toEqual([{ a: "1" }, { a: "2" }]);
      await expect(itemsOf(readCsv(file("b.gz", Buffer.concat(parts))))).rejects.toThrow("more after the end");
    },
  );
});

describe("schemas", () => {
  it.each([
    ["Zod", z.object({ n: z.coerce.number() })],
    ["Valibot", v.object({ n: v.pipe(v.string(), v.transform(Number), v.number()) })],
    ["an async schema", z.object({ n: z.coerce.number().refine(async () => true) })],
  ])("converts with %s, and reports the row and column that fail", async (_name, schema) => {
    const { items, errors } = await pass(readCsv(file("in.csv", "n\n1\n\nx\n3\n"), { schema }));
    expect(items).toEqual([{ n: 1 }, { bad: { n: "x" }, code: "BAD_ROW", line: 4 }, { n: 3 }]);
    expect(errors[0].message).toContain("in.csv:4: n: ");
  });

  it("types the rows", () => {
    const source = readCsv("in.csv", { schema: z.object({ n: z.coerce.number() }) });
    expectTypeOf(source).toExtend<AsyncIterable<{ n: number }>>();
  });

  it("points out a column that is spelled another way", async () => {
    const { errors } = await pass(
      readCsv(file("in.csv", "First Name\nAl\n"), { schema: z.object({ firstName: z.string() }) }),
    );
    expect(errors[0].message).toContain("the file spells it 'First Name'");
  });
});

const data = process.env.MILLRACE_TEST_DATA;
it.skipIf(!data)("parses csv-spectrum", async () => {
  const names = readdirSync(join(data!, "csv/csvs"));
  expect(names).toHaveLength(12);
  for (const name of names) {
    const rows = await itemsOf(readCsv(join(data!, "csv/csvs", name)));
    const expected = JSON.parse(readFileSync(join(data!, "csv/json", name.replace(".csv", ".json")), "utf8"));
    // This case's JSON is a bare object, with another phone number than its CSV.
    const mistaken = name === "location_coordinates.csv";
    expect(rows, name).toEqual(mistaken ? [{ ...expected, "Contact Phone Number": "2095257564" }] : expected);
  }
});
