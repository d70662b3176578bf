import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { BadItem, groupBy, toArray, type Collector } from "millrace";
import { writeCsv, writeJsonl } from "millrace/files";
import { describe, expect, it, vi } from "vitest";
import { collect, openCollector, seeded, useFolder } from "./support.js";

const file = useFolder();
const text = (name) => fs.readFileSync(file(name), "utf8");
const many = Array.from({ length: 4000 }, (_, n) => ({ a: n, b: `é "${n}"\n` }));

/** Adds rows, and gives the context that a journal would resume with. */
async function interrupted(collector: Collector<any, any>, rows: unknown[], context = {}, reopened = false) {
  const collection = await openCollector(collector, { ...context, durable: true });
  for (const row of rows) await collection.add(row);
  const checkpoint = structuredClone(await collection.checkpoint!());
  await (reopened ? collection.finish() : collection.abort!());
  return { durable: true, checkpoint, reopened };
}
const finished = (collector, rows) => interrupted(collector, rows, {}, true);

describe("a refused row", () => {
  const throwing = { toJSON: () => JSON.parse("{") };

  it("is a bad item, and leaves no trace even if it is the first", async () => {
    const collection = await openCollector(writeCsv(file("out")));
    for (const row of [{ x: "\ud83d" }, { a: 1, b: 2 }, { a: 3, b: throwing }, { a: 4, c: 5 }, { b: 6 }]) {
      try {
        await collection.add(row);
      } catch (thrown) {
        expect(thrown).toBeInstanceOf(BadItem);
        expect(thrown).toMatchObject({ input: row, error: { code: "BAD_VALUE" } });
      }
    }
    expect((await collection.finish()).rows).toBe(2);
    expect(text("out")).toBe("a,b\n1,2\n,6\n");
  });

  it("can itself be written as a failure", async () => {
    const failures = ["\ud83d", { at: new Date(NaN) }].map((input) => ({ input, error: new Error("no") }));
    await collect(writeCsv(file("out")), failures);
    expect(text("out")).toBe(`input,error\n"'\\ud83d'",no\n{ at: Invalid Date },no\n`);
    expect((await collect(writeJsonl(file("out")), failures)).rows).toBe(2);
  });
});

describe.each(["out.csv", "out.csv.gz"])("a writer of %s that has changed since its checkpoint", (name) => {
  const bytes = () => fs.readFileSync(file(name), "base64");

  it.each([interrupted, finished])("takes a late column once it is listed in `columns`", async (stopped) => {
    const [late, columns] = [{ a: 1, c: 2 }, ["c", "a", "b"]];
    await collect(writeCsv(file(name), { columns }), [...many, late, late]);
    const expected = bytes();
    const context = await stopped(writeCsv(file(name)), many);
    await expect(collect(writeCsv(file(name)), [late], context)).rejects.toThrow("List every column in `columns`");
    // The first attempt ends before its checkpoint is stored.
    await interrupted(writeCsv(file(name), { columns }), [late], context);
    const later = await interrupted(writeCsv(file(name), { columns }), [late], context);
    expect((await collect(writeCsv(file(name), { columns }), [late], later)).rows).toBe(4002);
    expect(bytes()).toBe(expected);
  });

  it("writes all rows and logged parts with the new options", () => {
    const value = fc.string({ unit: fc.constantFrom(..."aé😀,;:\t\"\n\r \ufeff''=-@1"), maxLength: 4 });
    const table = fc
      .constantFrom(["x"], ["=x", "y;z"], ["x", "y", "z"])
      .chain((names) => fc.array(fc.record(Object.fromEntries(names.map((key) => [key, value]))), { minLength: 2 }));
    const options = fc.record({
      delimiter: fc.constantFrom(",", ";", "\t", "::"),
      newline: fc.constantFrom("\n" as const, "\r\n" as const),
      bom: fc.boolean(),
      header: fc.boolean(),
      escapeFormulas: fc.boolean(),
    });
    const property = fc.asyncProperty(table, options, options, async (rows, before, after) => {
      const [old, changed] = [writeCsv(file(name), before), writeCsv(file(name), after)];
      await collect(changed, [...rows, ...rows, ...rows]);
      const expected = bytes();
      const context = await interrupted(old, rows);
      const earlier = await openCollector(old, context);
      const part = await old.parts!.collect(rows, earlier.layout!());
      await earlier.abort!();
      const collection = await openCollector(changed, context);
      await collection.merge!(part);
      for (const row of rows) await collection.add(row);
      expect((await collection.finish()).rows).toBe(3 * rows.length);
      expect(bytes()).toBe(expected);
    });
    return fc.assert(property, seeded(40));
  });

  it.each([
    ["drops a column", () => writeCsv(file(name), { columns: ["a"] }), "WRITER_CHANGED"],
    ["has another format", () => writeJsonl(file(name)), "WRITER_CHANGED"],
    ["has another path", () => writeCsv(file("other.csv")), "PARTIAL_LOST"],
  ])("is refused if it %s, and resumes when changed back", async (_, changed, code) => {
    await collect(writeCsv(file(name)), many);
    const expected = bytes();
    const context = await interrupted(writeCsv(file(name)), many);
    await expect(collect(changed(), [], context)).rejects.toMatchObject({ code });
    await collect(writeCsv(file(name)), [], context);
    expect(bytes()).toBe(expected);
  });
});

describe.each(["out.jsonl", "out.jsonl.gz"])("reopening %s", (name) => {
  it("leaves the finished file whole until the end", async () => {
    const context = await finished(writeJsonl(file(name)), many);
    const before = fs.readFileSync(file(name));
    await interrupted(writeJsonl(file(name)), many, context);
    expect(fs.readFileSync(file(name)).equals(before)).toBe(true);
  });

  it("is refused if the file has changed or gone, until it is put back", async () => {
    const context = await finished(writeJsonl(file(name)), many);
    const before = fs.readFileSync(file(name));
    fs.appendFileSync(file(name), "1\n");
    await expect(collect(writeJsonl(file(name)), [1], context)).rejects.toThrow("has been changed");
    fs.rmSync(file(name));
    await expect(collect(writeJsonl(file(name)), [1], context)).rejects.toMatchObject({ code: "TARGET_CHANGED" });
    file(name, before);
    expect((await collect(writeJsonl(file(name)), [1], context)).rows).toBe(4001);
  });
});

it("resumes from checkpoints and partial files that 0.1.0 wrote", async () => {
  const { checkpoint, files } = JSON.parse(
    fs.readFileSync(new URL("fixtures/writers-0.1.0.json", import.meta.url), "utf8"),
  );
  for (const [name, content] of Object.entries<string>(files)) file(name, content);
  const writers = [writeCsv(file("a.csv")), writeCsv(file("b.csv.gz")), writeJsonl(file("c.jsonl")), toArray()];
  const rows = [8, 9, 10, 11].map((n) => ({ n, text: "new" }));
  const collector = groupBy(
    (row: any) => row.n % 4,
    (key) => writers[key] as Collector<any, any>,
  );
  const first = { id: "join-0", durable: true, checkpoint: checkpoint[0].checkpoint };
  for (const changed of [writeCsv(file("a.csv"), { delimiter: ";" }), writeJsonl(file("a.csv"))]) {
    await expect(collect(changed, [], first)).rejects.toMatchObject({ code: "WRITER_CHANGED" });
  }
  const results = await collect(collector, rows, { durable: true, checkpoint });
  expect(text("a.csv")).toBe("n,text\n0,é\n4,é\n8,new\n");
  expect(gunzipSync(fs.readFileSync(file("b.csv.gz"))).toString()).toBe("n,text\n1,é\n5,é\n9,new\n");
  expect(text("c.jsonl")).toBe('{"n":2,"text":"é"}\n{"n":6,"text":"é"}\n{"n":10,"text":"new"}\n');
  expect(results.get(3).map((row) => row.n)).toEqual([3, 7, 11]);
});

it("tells a journal of the file that it leaves, and of the bytes that go to a device", async () => {
  const [writes, streamed] = [vi.fn(), vi.fn()];
  const collector = groupBy(String, (key) => writeJsonl(key === "1" ? file("out") : "/dev/null"));
  await collect(collector, [1, 2], { durable: true, writes, streamed });
  expect(writes.mock.calls).toEqual([[file("out")]]);
  expect(streamed.mock.calls).toEqual([["/dev/null", Buffer.from("2\n")]]);
});

describe("groupBy into files", () => {
  const byKey = (keys: number) =>
    groupBy(
      (n: number) => n % keys,
      (key) => writeJsonl(file(`${key}.jsonl`)),
    );
  const upTo = (length: number) => Array.from({ length }, (_, n) => n);

  it("writes more files than the process may open", () => {
    const script = `
      const [{ flow, groupBy, run }, { writeJsonl }] = [await import("millrace"), await import("millrace/files")];
      const rows = Array.from({ length: 600 }, (_, n) => ({ key: n % 300, text: "x".repeat(60_000) }));
      const files = groupBy((row) => row.key, (key) => writeJsonl(process.argv[1] + "/" + key));
      await run(flow("split").collect(() => rows, files));`;
    const command = [process.execPath, "--input-type=module", "-e", script, file(".")];
    execFileSync("sh", ["-c", 'ulimit -n 128 && exec "$@"', "sh", ...command]);
    expect(fs.readdirSync(file("."))).toHaveLength(300);
    expect(text("299").split("\n")).toHaveLength(3);
  });

  it("does not sync every file at every checkpoint", async () => {
    const handle = await fs.promises.open(file("."));
    const spies = (["sync", "datasync"] as const).map((name) => vi.spyOn(Object.getPrototypeOf(handle), name));
    await handle.close();
    const collection = await openCollector(byKey(20), { durable: true });
    for (const n of upTo(1000)) {
      await collection.add(n);
      if (n % 20 === 0) await collection.checkpoint!();
    }
    await collection.finish();
    const syncs = spies.flatMap((spy) => spy.mock.calls).length;
    vi.restoreAllMocks();
    // One for each file, and one for its name.
    expect(syncs).toBe(40);
  });

  it("replaces no file if one cannot be written", async () => {
    for (const key of upTo(3)) file(`${key}.jsonl`, "old");
    const collection = await openCollector(byKey(3));
    for (const n of upTo(9)) await collection.add(n);
    fs.rmSync(file(fs.readdirSync(file(".")).find((name) => name.startsWith(".2.jsonl"))!));
    await expect(collection.finish()).rejects.toMatchObject({ code: "WRITE_FAILED" });
    await collection.abort!();
    expect(fs.readdirSync(file(".")).map(text)).toEqual(["old", "old", "old"]);
  });
});
