import { openSync, closeSync, writeSync } from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { readCsv, readJsonl, readLines } from "millrace/files";
import Papa from "papaparse";
import { describe, expect, it } from "vitest";
import { itemsFromChunks, itemsOf, pass, seeded, useFolder, utf16be } from "./support.js";

const file = useFolder();
const textOf = (pieces, maxLength) => fc.string({ unit: fc.constantFrom(...pieces), maxLength, size: "max" });

// U+0A0D and U+0D0A are made of the bytes of line ends in UTF-16.
const value = textOf(["a", "é", "😀", "\u0a0d", "\u0d0a", ",", ";", "\t", '"', "\n", "\r\n", "\r", " "], 5);
const encode = fc.constantFrom(
  (text) => Buffer.from(text),
  (text) => Buffer.from(`\ufeff${text}`),
  (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
  (text) => utf16be(`\ufeff${text}`),
);
const chunkSizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 5 });

const table = fc
  .record({
    rows: fc.array(fc.record({ x: value, y: value }), { maxLength: 6 }),
    delimiter: fc.constantFrom(",", ";", "\t"),
    newline: fc.constantFrom("\n", "\r\n", "\r"),
    ended: fc.boolean(),
  })
  .map(({ rows, delimiter, newline, ended }) => {
    const field = (text) => (/^[^\s",;]+$/.test(text) ? text : `"${text.replaceAll('"', '""')}"`);
    const lines = [{ x: "x", y: "y" }, ...rows].map(({ x, y }) => field(x) + delimiter + field(y));
    return { rows: rows.map((row) => ({ ...row })), text: lines.join(newline) + (ended ? newline : "") };
  });
const noise = textOf(["1", "é", "😀", ",", ",", '"', '"', "\n", "\n", "\r\n", "\r", " ", "[]"], 40);
const readers = fc.constantFrom<any>(
  (path, options) => readCsv(path, { skipLines: 0, ...options }),
  readJsonl,
  readLines,
  (path, options) => readLines(path, { ...options, skipEmpty: true }),
);
const limits = fc.constantFrom({}, { maxRowBytes: 14 });

describe("every split of the bytes into chunks", () => {
  it("gives the rows that were written", () =>
    fc.assert(
      fc.asyncProperty(table, encode, chunkSizes, async ({ rows, text }, encode, sizes) => {
        expect(await itemsFromChunks(readCsv("-"), encode(text), sizes)).toEqual(rows);
      }),
      seeded(400),
    ));

  it("gives the same items, bad ones included, from any text", () =>
    fc.assert(
      fc.asyncProperty(readers, noise, encode, chunkSizes, limits, async (read, text, encode, sizes, options) => {
        const bytes = encode(`x,y\n${text}`);
        const outcome = (sizes) => itemsFromChunks(read("-", options), bytes, sizes);
        expect(await outcome(sizes)).toEqual(await outcome([bytes.length]));
      }),
      seeded(600),
    ));

  it("gives the lines that a split of the whole text gives", () =>
    fc.assert(
      fc.asyncProperty(fc.array(value), encode, chunkSizes, limits, async (parts, encode, sizes, options: any) => {
        const text = `x,y\n${parts.join("")}`;
        const expected = text
          .match(/[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+/g)!
          .map((line, index) =>
            Buffer.byteLength(line) > options.maxRowBytes
              ? { code: "ROW_TOO_LARGE", line: index + 1 }
              : line.replace(/[\r\n]+$/, ""),
          );
        expect(await itemsFromChunks(readLines("-", options), encode(text), sizes)).toMatchObject(expected);
      }),
      seeded(300),
    ));

  it("gives rows or a file error from any bytes", () =>
    fc.assert(
      fc.asyncProperty(readers, fc.oneof(fc.uint8Array(), noise), chunkSizes, async (read, bytes, sizes) => {
        const outcome = await itemsFromChunks(read("-"), Buffer.from(bytes as any), sizes).catch((error) => error);
        if (!Array.isArray(outcome)) expect(outcome).toMatchObject({ name: "FileError", line: expect.any(Number) });
      }),
      seeded(400),
    ));
});

it("finds the dialect of a table whose values hold the other delimiters", () => {
  const cell = textOf(["a", "1", " ", ",", ";", "|", "\t", '"', "\n"], 4).map((text) => `v${text}w`);
  const rows = fc
    .integer({ min: 2, max: 5 })
    .chain((width) =>
      fc.array(fc.array(cell, { minLength: width, maxLength: width }), { minLength: 1, maxLength: 40, size: "max" }),
    );
  const style = fc.record({
    delimiter: fc.constantFrom(",", ";", "\t", "|"),
    newline: fc.constantFrom("\n", "\r\n"),
    quotes: fc.boolean(),
  });
  return fc.assert(
    fc.asyncProperty(rows, style, async (data, style) => {
      const fields = data[0].map((_, column) => `c${column}`);
      const text = Papa.unparse({ fields, data }, style);
      expect((await itemsFromChunks(readCsv("-"), Buffer.from(text), [4096])).map(Object.values)).toEqual(data);
    }),
    seeded(200),
  );
});

it("finds the same broken quotes in a very long row as in a short one", () => {
  const long = "w".repeat(1_100_000);
  return fc.assert(
    fc.asyncProperty(noise, async (text) => {
      const read = async (start) => {
        const bytes = Buffer.from(`x,y\n${"1,2\n".repeat(100)}${start},${text}`);
        const items = await itemsFromChunks(readCsv("-", { skipLines: 0, delimiter: "," }), bytes, [65_536]);
        return JSON.stringify(items).replace(start, "");
      };
      expect(await read(long)).toBe(await read("w"));
    }),
    seeded(20),
  );
});

describe("a cursor", () => {
  async function expectEveryCursorToResume(source, step = 1) {
    const { items, cursors } = await pass(source);
    for (let index = 0; index < items.length; index += step) {
      const resumed = await pass(source, cursors[index]());
      expect(JSON.stringify(resumed.items)).toBe(JSON.stringify(items.slice(index + 1)));
      if (resumed.items.length === 0) continue;
      expect(await itemsOf(source, resumed.cursors[0]())).toHaveLength(items.length - index - 2);
    }
  }

  it("taken at any row resumes at the next, with the same line numbers", () =>
    fc.assert(
      fc.asyncProperty(
        readers,
        fc.oneof(
          table.map(({ text }) => text),
          noise.map((text) => `x,y\n${text}`),
        ),
        encode,
        limits,
        fc.boolean(),
        (read, text, encode, options, gzip) => {
          const path = gzip ? file("in.gz", gzipSync(encode(text))) : file("in", encode(text));
          return expectEveryCursorToResume(read(path, options));
        },
      ),
      seeded(150),
    ));

  const long = `x,y\r\n${Array.from({ length: 600 }, (_, n) => (n % 50 === 7 ? `${n},"open` : `${n},"${"é😀\r\n".repeat(n % 200)}"`)).join("\r\n")}`;

  it.each([
    ["in.csv", Buffer.from(long)],
    ["in16.csv", Buffer.from(`\ufeff${long}`, "utf16le")],
    ["in.csv.gz", gzipSync(long)],
  ])("resumes anywhere in %s, where fields span reads", (name, bytes) =>
    expectEveryCursorToResume(readCsv(file(name, bytes)), 53),
  );

  it("survives map and take", () =>
    expectEveryCursorToResume(
      readCsv(file("in.csv", "a\n1\n2\n3\n4\n"))
        .map(({ a }) => a)
        .take(3),
    ));

  it("seeks, and does not read the rows before it", async () => {
    const source = readCsv(file("in.csv", `n\n${"1234567\n".repeat(100_000)}last\n`));
    const { cursors } = await pass(source);
    const descriptor = openSync(file("in.csv"), "r+");
    writeSync(descriptor, Buffer.from([0xff]), 0, 1, 400_000);
    closeSync(descriptor);
    expect(await itemsOf(source, cursors.at(-2)!())).toEqual([{ n: "last" }]);
  });
});
