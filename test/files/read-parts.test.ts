import { createReadStream, readFileSync, renameSync } from "node:fs";
import { PassThrough, Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { BadItem } from "millrace";
import * as files from "millrace/files";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { itemsFromChunks, itemsOf, pass, seeded, useFolder } from "./support.js";

const { glob, readCsv, readJson, readJsonl, readLines } = files;
const file = useFolder();

/** Reads each part as a worker would: from a copy, and with the exported function if there is one. */
async function itemsByParts(source, cursor?: unknown) {
  const parts = source.parts();
  const read = parts.exported ? files[parts.exported.name] : parts.read;
  const cut = await pass(parts, cursor);
  const items: unknown[] = [];
  for (const part of cut.items) {
    const some = await read(structuredClone(part));
    expect(some.length).toBe(parts.size(part));
    for (const item of some) {
      const error: any = item instanceof BadItem && item.error;
      items.push(error ? { bad: item.input, code: error.code, line: error.line } : item);
    }
  }
  return { items, parts: cut.items, cursors: cut.cursors };
}

async function expectToResumeAnywhere(source, context?) {
  const { items, cursors } = await pass(source, undefined, context);
  for (const [index, cursor] of cursors.entries())
    expect(await itemsOf(source, cursor())).toEqual(items.slice(index + 1));
}

describe("parts", () => {
  const pieces = ["1", "é", "😀", ",", ",", '"', '"', '""', '"x"', "\n", "\n", "\r\n", "\r", " ", "\ufeff", "[]"];
  const noise = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 30, size: "max" });
  const encodings = fc.constantFrom<any>(
    ["in", (text) => Buffer.from(text)],
    ["in.gz", (text) => gzipSync(text, { level: 1 })],
    ["in", (text) => Buffer.from(`\ufeff${text}`, "utf16le")],
  );

  it("give the same items, bad rows and lines wherever a cut falls", () =>
    fc.assert(
      fc.asyncProperty(
        fc.constantFrom<any>(readCsv, readJsonl, readLines),
        noise,
        encodings,
        fc.nat(60),
        async (read, text, [name, encode], shift) => {
          // The first cut falls 96 KB after the first row of data, which is made to be inside the noise.
          const start = `x,y\n${"a,b\n".repeat(100)}`;
          const filler = `a,${"b".repeat(96 * 1024 - start.length - shift)}\n`;
          const source = read(file(name, encode(start + filler + text)));
          const { items } = await itemsByParts(source);
          expect(JSON.stringify(await itemsOf(source))).toBe(JSON.stringify(items));
          const uncut = await itemsOf(read(file("uncut", `${start}a,b\n${text}`)));
          const from = read === readCsv ? 101 : 102;
          expect(items.slice(from)).toEqual(uncut.slice(from));
        },
      ),
      seeded(150),
    ));

  it("split a row alike, whatever the width of the rows before it", () =>
    fc.assert(
      fc.asyncProperty(noise, fc.constantFrom("\n", "\r\n"), async (text, end) => {
        const bytes = Buffer.from(`x,y,z${end}${`a,b,c${end}`.repeat(100)}${text}`);
        // A delimiter of two characters takes the way that rows which do not fit take.
        const doubled = Buffer.from(String(bytes).replaceAll(",", ",;"));
        const read = async (bytes, delimiter) =>
          JSON.stringify(await itemsFromChunks(readCsv("-", { delimiter }), bytes, [4096])).replaceAll(";", "");
        expect(await read(bytes, ",")).toBe(await read(doubled, ",;"));
      }),
      seeded(600),
    ));

  it("grow to 6,000 rows, and start again at their own cursors or a row's", async () => {
    const source = readCsv(
      file("in.csv", `n,text\n${Array.from({ length: 90_000 }, (_, n) => `${n},"é\n${n}"\n`).join("")}`),
    );
    const { items, parts, cursors } = await itemsByParts(source);
    expect(parts[0].size).toBe(512);
    expect(parts.map((part) => part.size).slice(-4, -1)).toEqual([6000, 6000, 6000]);
    expect((await itemsByParts(source, cursors[0]())).parts).toEqual(parts.slice(1));
    expect(await itemsOf(source, cursors[0]())).toEqual(items.slice(parts[0].size));
    expect((await itemsByParts(source, (await pass(source)).cursors[9]())).items).toEqual(items.slice(10));
  });

  it("are exported only if none of the user's code is involved", async () => {
    const path = file("in.csv", "n\n1\nx\n");
    const exported = { module: "millrace/files", name: "readFilePart" };
    expect([readCsv(path), readJson([path])].map((source) => source.parts()!.exported)).toEqual([exported, exported]);
    const schema = z.object({ n: z.coerce.number() });
    for (const source of [readCsv(path, { schema }), readCsv([path], { schema }), readCsv(path).map((row) => row.n)]) {
      expect(source.parts()!.exported).toBeUndefined();
      expect((await itemsByParts(source)).items).toEqual(await itemsOf(source));
    }
  });
});

describe("many files", () => {
  const makeFiles = () => [
    file("a.csv", "n\n1\n2\n"),
    file("b.csv", ""),
    file("c.csv.gz", gzipSync("n;m\n3;4\n5\n6;7\n")),
  ];
  const all = [{ n: "1" }, { n: "2" }, { n: "3", m: "4" }, { bad: "5", code: "BAD_ROW", line: 3 }, { n: "6", m: "7" }];
  const journal = () => {
    const stored = new Map();
    const paths: string[] = [];
    const remember = async (name, make) => stored.get(name) ?? stored.set(name, await make()).get(name);
    return { paths, remember, reads: (path) => paths.push(path) };
  };

  it("are one source, with parts, cursors, and bad rows that name their file", async () => {
    const paths = makeFiles();
    const found = glob("*.csv*", { cwd: file(".") });
    for (const source of [readCsv(paths), readCsv(found), found.flatMap((path) => readCsv(path))]) {
      const context = journal();
      expect(await pass(source, undefined, context)).toMatchObject({ items: all, errors: [{ file: paths[2] }] });
      expect(context.paths).toEqual(paths);
      expect((await itemsByParts(source)).items).toEqual(all);
      await expectToResumeAnywhere(source, journal());
    }
  });

  it("report progress that rises to its total", async () => {
    const reader = await readCsv(makeFiles()).open();
    const seen: number[] = [];
    while (await reader.read()) seen.push(reader.progress!().done);
    expect([seen, reader.progress!()]).toEqual([[1, 3], { done: 3, total: 3 }]);
    await reader.close();
  });

  it("resume on the list that they began with, but not in a file that has changed", async () => {
    const paths = makeFiles();
    const source = readCsv(glob("*.csv*", { cwd: file(".") })).map((row) => row);
    const [context, fingerprint] = [journal(), await source.fingerprint()];
    const cursor = (await pass(source, undefined, context)).cursors[2]();
    renameSync(paths[0], file("a.done"));
    file("0.csv", "n\n8\n");
    file("d.csv", "n\n9\n");
    expect(await source.fingerprint()).toBe(fingerprint);
    expect((await pass(source, cursor, context)).items).toEqual(all.slice(3));
    file("c.csv.gz", gzipSync("n\n0\n"));
    await expect(pass(source, cursor, context)).rejects.toThrow(/c\.csv\.gz has changed/);
  });
});

it("flatMap takes iterables and sources that cannot seek, and makes a throw a bad item", async () => {
  const expand = (line) => {
    if (line === "!") throw Object.assign(new Error("no"), { code: "NO" });
    return line === "s" ? readLines(Readable.from(["x\ny\n"])) : line.split("");
  };
  const source = readLines(file("in", "ab\n\n!\ns\nc\n")).flatMap(expand);
  expect(await itemsOf(source)).toEqual(["a", "b", { bad: "!", code: "NO" }, "x", "y", "c"]);
  await expectToResumeAnywhere(source);
});

describe("streams", () => {
  it("may be Node's or the web's, and are read once", async () => {
    expect(await itemsOf(readCsv(createReadStream(file("in", "a\né\n"))))).toEqual([{ a: "é" }]);
    const source = readJson(new Response("[1, 2]").body!);
    expect([await source.fingerprint(), await itemsOf(source)]).toEqual([undefined, [1, 2]]);
    await expect(itemsOf(source)).rejects.toThrow("only once");
  });

  it("give a row while they are still open, and are ended by close", async () => {
    const stream = new PassThrough();
    const reader = await readCsv(stream).open();
    stream.write("a,b\nx,y\n");
    expect((await reader.read())!.items).toEqual([{ a: "x", b: "y" }]);
    stream.write("z,w\n");
    expect((await reader.read())!.items).toEqual([{ a: "z", b: "w" }]);
    await reader.close();
    expect(stream.destroyed).toBe(true);
  });

  it("are named as the way to read an address", () => {
    expect(() => readCsv("s3://bucket/in.csv")).toThrow(/not s3:\/\/ addresses.*pass a stream/);
    expect(() => files.writeCsv(new URL("https://example.com/out.csv"))).toThrow("not https:// addresses");
  });
});

describe("readJson", () => {
  it("gives the items of any array, in chunks of any size, and resumes at each", () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.jsonValue(), { maxLength: 5 }),
        fc.nat(2),
        fc.integer({ min: 1, max: 9 }),
        async (values, indent, size) => {
          const text = ` \n${JSON.stringify(values, null, indent)}\n`;
          fc.pre(!/\d{16}/.test(text));
          expect(await itemsFromChunks(readJson("-"), Buffer.from(text), [size])).toEqual(JSON.parse(text));
          await expectToResumeAnywhere(readJson(file("in.json", text)));
        },
      ),
      seeded(60),
    ));

  it("streams one long line in parts", async () => {
    const values = Array.from({ length: 20_000 }, (_, n) => ({ n, text: "],é" }));
    const { items, parts } = await itemsByParts(
      readJson(file("in.json", JSON.stringify(values)), { maxRowBytes: 100 }),
    );
    expect([JSON.stringify(items), parts.length > 3]).toEqual([JSON.stringify(values), true]);
  });

  it("carries on after an item that is not valid", async () => {
    expect(await itemsOf(readJson(file("in.json", '[\n1,\n{"a":},\nNaN\n]')))).toEqual([
      1,
      { bad: '{"a":}', code: "BAD_ROW", line: 3 },
      NaN,
    ]);
  });

  it.each([
    ["[1,2", "cut short"],
    ["[1,", "cut short"],
    ["[1]\n[2]", "in.json:2: there is more after the end"],
    ['{"rows":[]}', "not a JSON array"],
  ])("refuses %j", (text, message) => expect(itemsOf(readJson(file("in.json", text)))).rejects.toThrow(message));

  it.each(['[{"a":1},{"a":2}]\n', "[1,2]", "[]\n", '[{"a":1},\n{"a":2}]'])(
    "is what readJsonl advises for %j",
    async (text) => {
      await expect(itemsOf(readJsonl(file("in", text)))).rejects.toThrow("Use readJson");
      expect(await itemsOf(readJson(file("in")))).toEqual(JSON.parse(text));
    },
  );
});

it("takes a lone array for a row of JSON Lines, unless the file is named as a document", async () => {
  expect(await itemsOf(readJsonl(file("in.jsonl", "[1,2]\n")))).toEqual([[1, 2]]);
  await expect(itemsOf(readJsonl(file("in.json", "[1,2]\n")))).rejects.toThrow("Use readJson");
});

it("reads Python's NaN and Infinity, and rows that are arrays, as JSON Lines", async () => {
  const text = '[NaN,"NaN"]\n{"a":-Infinity,"b":12345678901234567890}\n{NaN:1}\n';
  expect(await itemsOf(readJsonl(file("in", text)))).toMatchObject([
    [NaN, "NaN"],
    { a: -Infinity, b: 12345678901234567890n },
    { line: 3 },
  ]);
});

describe("what 0.1.0 stored", () => {
  const stored = JSON.parse(readFileSync(new URL("fixtures/cursors-0.1.0.json", import.meta.url), "utf8"));

  it.each<any>(stored)("resumes $reader of $name", async ({ reader, name, base64, fingerprint, cursor, rest }) => {
    const source = files[reader](file(name, Buffer.from(base64, "base64")))
      .map((item) => item)
      .take(99);
    expect(await source.matches(fingerprint)).toBe(true);
    expect(await itemsOf(source, cursor)).toEqual(rest);
    file(name, "changed");
    expect(await source.matches(fingerprint)).toBe(false);
  });
});

it("reads a part as older journals hold it", async () => {
  const table = {
    ...{ names: ["n"], minWidth: 1, maxWidth: 1, width: 1 },
    dialect: { delimiter: ",", newline: "\n", quote: '"' },
    header: { cells: ["n"], line: 1, quoted: false },
  };
  const layout = { format: "csv", table, hasTotals: false };
  const stored = { file: "in.csv", line: 2, rows: 2, bytes: Uint8Array.of(49, 10, 50, 10), layout, size: 2 };
  const parts = readCsv("in.csv").parts()!;
  expect([parts.size(stored), await parts.read(stored)]).toEqual([2, [{ n: "1" }, { n: "2" }]]);
});
