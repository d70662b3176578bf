import { existsSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { readCsv, readJsonl, writeCsv, writeJsonl } from "millrace/files";
import { describe, expect, it } from "vitest";
import { collect, itemsOf, seeded, useFolder } from "./support.js";

const file = useFolder();
async function written(write, rows, options = {}, name = "out") {
  await collect(write(file(name), options), rows);
  return readFileSync(file(name), "utf8");
}
const csv = (rows, options?, name?) => written(writeCsv, rows, options, name);
const jsonl = (rows) => written(writeJsonl, rows);
const decimal = fc
  .tuple(fc.maxSafeInteger(), fc.nat(16), fc.nat(9))
  .map(([digits, cut, places]) => Math.trunc(digits / 10 ** cut) / 10 ** places);
const number = fc.oneof(decimal, decimal, fc.integer(), fc.double({ min: -9e15, max: 9e15, noNaN: true }));

describe("writeCsv", () => {
  it("takes the header from the first row, matches keys by name and leaves missing ones empty", async () => {
    expect(
      await csv([
        { a: 1, constructor: 'x,"y"' },
        { constructor: true, a: null },
        { a: 3, c: undefined },
      ]),
    ).toBe('a,constructor\n1,"x,""y"""\n,true\n3,\n');
  });

  it("refuses a column that the header lacks", async () => {
    await expect(csv([{ a: 1 }, { a: 2, b: 3 }])).rejects.toThrow(/row 2: the header has no column 'b'.*`columns`/);
    await expect(csv([{ a: 2, b: 3 }], { columns: ["a"] })).rejects.toMatchObject({ code: "BAD_VALUE" });
    await expect(csv([[1, 2]], { columns: ["a"] })).rejects.toThrow("2 values");
    expect(existsSync(file("out"))).toBe(false);
  });

  it("follows its options", async () => {
    expect(await csv([], { columns: ["a", "b"] })).toBe("a,b\n");
    expect(await csv([])).toBe("");
    expect(await csv([[1, "x;y"]], { delimiter: ";", newline: "\r\n", bom: true })).toBe('\ufeff1;"x;y"\r\n');
    expect(await csv([{ a: 1, b: 2 }], { header: false }, "out.tsv")).toBe("1\t2\n");
  });

  it.each(["=1+1", "@SUM(A1)", "+cmd|x!A0", "-2+3+cmd|x!A0", "-A1", " =1", "\tx", "＝1", "-1+1"])(
    "escapes the formula %j",
    async (a) => {
      expect(await csv([[a, 1]])).toBe(`'${a},1\n`);
      expect(await csv([[a, 1]], { escapeFormulas: false })).toBe(`${a},1\n`);
    },
  );

  it("escapes a formula in the header", async () => {
    expect(await csv([{ "=x": 1 }])).toBe("'=x\n1\n");
  });

  it.each(["-5", "+1.5e-3", "-12%", "-$4.50", "+44 20 7946 0958", "+1 (555) 010-9999 x12", "-", "a=b"])(
    "leaves %j alone",
    async (a) => {
      expect(await csv([[a]])).toBe(`${a}\n`);
    },
  );

  it.each([5, "text", undefined, new Map([["a", 1]])])("refuses the row %o", async (row) => {
    await expect(csv([row])).rejects.toThrow("a row must be an object or an array");
  });

  it("writes what readCsv reads back", () => {
    const pieces = [..."aé€😀,;|:\t\"\n\r \ufeff\u00a0\u3000''=-+@1x", "x".repeat(100)];
    const value = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 4 });
    const tables = [["x"], ["=x", "y;z"], ["x", "'-y", "z"], ["a,b", "c|d", 'e"\tf'], ["x;y,z"]].map((names) =>
      fc.array(fc.record(Object.fromEntries(names.map((name) => [name, value])))),
    );
    const options = fc.record({
      delimiter: fc.constantFrom(",", ";", "\t", "|", "::"),
      newline: fc.constantFrom("\n", "\r\n"),
      bom: fc.boolean(),
      escapeFormulas: fc.boolean(),
    });
    return fc.assert(
      fc.asyncProperty(fc.oneof(...tables), options, async (rows, options) => {
        await csv(rows, options);
        const { delimiter, escapeFormulas } = options;
        const source = readCsv(file("out"), { escapeFormulas, delimiter: delimiter === "::" ? "::" : undefined });
        expect(await itemsOf(source)).toEqual(rows);
      }),
      seeded(200),
    );
  });

  it("writes usual rows as it does those with an unusual delimiter", () => {
    const text = fc.string({ unit: fc.constantFrom(..."aé😀\"\n \ufeff\u3000'=-1", "x".repeat(100)), maxLength: 3 });
    const value = fc.oneof(text, text, number, fc.boolean(), fc.bigInt(), fc.constantFrom(null, new Date(0), ["x"]));
    const row = (columns) =>
      fc.oneof(fc.dictionary(fc.constantFrom(...columns), value), fc.tuple(...columns.map(() => value)));
    const table = fc
      .constantFrom(["a"], ["1"], ["a", "b", "c"])
      .chain((columns) => fc.tuple(fc.constant(columns), fc.array(row(columns), { minLength: 30, maxLength: 30 })));
    return fc.assert(
      fc.asyncProperty(table, async ([columns, rows]) => {
        const unusual = await csv(rows, { columns, delimiter: "~" });
        expect(await csv(rows, { columns })).toBe(unusual.replaceAll("~", ","));
      }),
      seeded(60),
    );
  });

  it.each([
    [[{ a: "=SUM(A1)", b: "'=SUM(A1)" }]],
    [[{ a: "@home'", b: "'@home'" }]],
    [[{ word: "word" }, { word: " word" }]],
  ])("gives back %j", async (rows) => {
    await csv(rows);
    expect(await itemsOf(readCsv(file("out"), { escapeFormulas: true }))).toEqual(rows);
  });

  it("keeps the spaces of values under a name that starts with one", async () => {
    await csv([{ a: " 1", " b": " 2 " }]);
    expect(await itemsOf(readCsv(file("out")))).toEqual([{ a: " 1", b: " 2 " }]);
  });

  it("keeps values that are all in single quotes", async () => {
    const rows = ["'x'", "'y'", "'z'"].map((word, id) => ({ id: `${id}`, word }));
    await csv(rows);
    expect(await itemsOf(readCsv(file("out")))).toEqual(rows);
  });

  it("leaves another program's apostrophes as they were", async () => {
    const foreign = "a,b\n'tis,'007\n'-5,'@home'\n'=1,''=1\n";
    const rows = await itemsOf(readCsv(file("in", foreign), { escapeFormulas: true }));
    expect(rows.flatMap(Object.values)).toEqual(["'tis", "'007", "'-5", "'@home'", "=1", "'=1"]);
    expect(await csv(rows)).toBe(foreign.replace("'@home'", `"'@home'"`));
    expect((await itemsOf(readCsv(file("in"))))[2]).toEqual({ a: "'=1", b: "''=1" });
  });

  it.each(["", "x".repeat(200)])("refuses half of a character, which it would have to replace", async (start) => {
    const rows = [
      { a: 1, b: 2 },
      { a: 1, b: `${start}\ud83d` },
    ];
    await expect(csv(rows)).rejects.toThrow("row 2: row.b has half of a character");
  });
});

describe("values that JSON lacks", () => {
  class Point {
    x = 1;
  }
  it.each([
    [2n ** 64n, "18446744073709551616", "18446744073709551616"],
    [new Date(0), '"1970-01-01T00:00:00.000Z"', "1970-01-01T00:00:00.000Z"],
    [NaN, '"NaN"', "NaN"],
    [-Infinity, '"-Infinity"', "-Infinity"],
    [new Map([[1, new Set([2n])]]), "[[1,[2]]]", "[[1,[2]]]"],
    [Buffer.from("hi"), '"aGk="', "aGk="],
    [new Float64Array([1.5, NaN]), '[1.5,"NaN"]', '[1.5,"NaN"]'],
    [new URL("https://example.com/"), '"https://example.com/"', "https://example.com/"],
    [{ at: [new Point(), undefined], gone: undefined }, '{"at":[{"x":1},null]}', '{"at":[{"x":1},null]}'],
    [
      Object.assign(new TypeError("fetch failed", { cause: new Error("reset") }), { status: 502, request: {} }),
      '{"name":"TypeError","message":"fetch failed","status":502,"cause":{"name":"Error","message":"reset"}}',
      "fetch failed: reset",
    ],
  ])("writes %o", async (value, json, cell) => {
    expect(await jsonl([{ value }])).toBe(`{"value":${json}}\n`);
    await csv([{ value }]);
    expect(await itemsOf(readCsv(file("out")))).toEqual([{ value: cell }]);
  });

  const loop: any = {};
  loop.self = loop;
  class Secret {
    #value = 1;
    get value() {
      return this.#value;
    }
  }
  it.each([
    [() => 1, "row.a is a function"],
    [{ b: [Symbol()] }, "row.a.b[0] is a symbol"],
    [new Date(NaN), "row.a is an invalid Date"],
    [Promise.resolve(), "Await it first"],
    [new Secret(), "no written form"],
    [loop, "row.a.self contains itself"],
  ])("refuses %o and says where it is", async (a, message) => {
    await expect(jsonl([{ a }])).rejects.toThrow(message);
    await expect(csv([{ a }])).rejects.toThrow(message);
  });

  it("refuses a result that is undefined", async () => {
    await expect(jsonl([1, undefined])).rejects.toThrow("row 2: it is undefined");
  });

  it("reads a large number back as a number, and a large BigInt as a BigInt", async () => {
    const rows = [{ n: 2 ** 53 }, [-1.5e20], 2n ** 53n];
    await jsonl(rows);
    expect(await itemsOf(readJsonl(file("out")))).toEqual(rows);
  });

  it("writes numbers as JSON.stringify does", async () => {
    const numbers = fc.sample(number, seeded(5000));
    expect(
      (await jsonl(numbers)).split("\n").filter((line, index) => line !== (JSON.stringify(numbers[index]) ?? "")),
    ).toEqual([]);
  });

  it("writes plain data of any size as JSON.stringify does, and readJsonl reads it back", async () => {
    const text = fc.string({ unit: fc.constantFrom("a", "é", "\u07ff", "€", "😀", "\ud83d", '"', "\\", "\n", "\x7f") });
    const large = fc
      .tuple(fc.nat(30_000), text)
      .map(([count, text]) => [Array(count).fill(1.5), text.repeat(count / 4)]);
    const value = fc.oneof(
      { arbitrary: fc.jsonValue(), weight: 20 },
      { arbitrary: fc.dictionary(text, text), weight: 20 },
      large,
    );
    // A number past the safe integers is written with an exponent.
    const withinSafe = (_key, member) => (typeof member === "number" && Math.abs(member) >= 2 ** 53 ? 0 : member);
    const rows = fc.sample(value, { ...seeded(1), numRuns: 1500 }).map((row) => JSON.stringify(row, withinSafe));
    const expected = `${rows.join("\n")}\n`;
    expect((await jsonl(rows.map((row) => JSON.parse(row)))) === expected).toBe(true);
    expect((await jsonl(await itemsOf(readJsonl(file("out"))))) === expected).toBe(true);
  });
});
