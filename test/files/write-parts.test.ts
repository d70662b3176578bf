import { readFileSync } from "node:fs";
import fc from "fast-check";
import { count, groupBy, reduce, toArray, type Collector } from "millrace";
import { writeCsv, writeJsonl } from "millrace/files";
import { describe, expect, it } from "vitest";
import { collect, openCollector, seeded, useFolder } from "./support.js";

const file = useFolder();
const rows = Array.from({ length: 3000 }, (_, n) => ({ n, text: `é,${Math.sin(n)}`.repeat(n % 9) }));
const steps = fc.array(
  fc.record({ size: fc.nat(900), how: fc.constantFrom("add", "merge", "merge", "checkpoint", "interrupt", "reopen") }),
  { minLength: 4 },
);

/** Feeds `rows` to a collector as an engine with workers and a journal may. Tells how many parts were merged. */
async function collectBy(collector: Collector<any, any>, plan: { size: number; how: string }[]) {
  let stored = { next: 0, checkpoint: undefined as unknown, reopened: false };
  const open = () => openCollector(collector, { ...structuredClone(stored), durable: true });
  let collection = await open();
  let [next, merged] = [0, 0];
  for (const { size, how } of [...plan, { size: rows.length, how: "merge" }]) {
    const results = rows.slice(next, (next = Math.min(next + size, rows.length)));
    const layout = structuredClone(collection.layout?.());
    const part = how === "merge" ? await collector.parts!.collect(results, layout) : undefined;
    if (part === undefined) for (const row of results) await collection.add(row);
    else merged += (await collection.merge!(structuredClone(part)), 1);
    if (collection.checkpoint && (how === "checkpoint" || how === "reopen")) {
      stored = { next, checkpoint: structuredClone(await collection.checkpoint()), reopened: how === "reopen" };
    }
    if (how !== "interrupt" && how !== "reopen") continue;
    await (how === "reopen" ? collection.finish() : collection.abort?.());
    collection = await open();
    next = stored.next;
  }
  return { result: await collection.finish(), merged };
}

const sum = () =>
  reduce(
    () => 0,
    async (total, row: any) => total + row.n,
    (a, b) => a + b,
  );
const byRemainder = (collectorFor?) => groupBy((row: any) => row.n % 2, collectorFor);

describe("parts, checkpoints and reopening change nothing", () => {
  it.each<[string, () => Collector<any, any>, string[]]>([
    ["writeCsv", () => writeCsv(file("a.csv"), { bom: true }), ["a.csv"]],
    ["writeCsv with gzip", () => writeCsv(file("a.gz")), ["a.gz"]],
    ["writeJsonl with gzip", () => writeJsonl(file("a.gz")), ["a.gz"]],
    ["groupBy into files", () => byRemainder((key) => writeCsv(file(`${key}.csv`))), ["0.csv", "1.csv"]],
    ["groupBy into arrays", byRemainder, []],
    ["groupBy into sums", () => byRemainder(sum), []],
    ["count", count, []],
    ["reduce", sum, []],
    ["toArray", toArray, []],
  ])("in %s", async (_, make, names) => {
    const contents = () => names.map((name) => readFileSync(file(name), "base64"));
    const expected = [await collect(make(), rows), contents()];
    let merges = 0;
    const property = fc.asyncProperty(steps, async (plan) => {
      const { result, merged } = await collectBy(make(), plan);
      merges += merged;
      expect([result, contents()]).toEqual(expected);
    });
    await fc.assert(property, seeded(6));
    expect(merges).toBeGreaterThan(0);
    expect(make().reopenable).toBe(true);
  });
});

it("makes no part before the columns are known, of a row that would be refused, or without a merge", async () => {
  const collector = writeCsv(file("out.csv"));
  const collection = await openCollector(collector);
  expect(await collector.parts!.collect([{ a: 1 }], collection.layout!())).toBeUndefined();
  await collection.add({ a: 1 });
  expect(await collector.parts!.collect([{ a: 1 }, { b: 1 }], collection.layout!())).toBeUndefined();
  await collection.abort!();
  const unmergeable = reduce(Number, (total) => total);
  expect(unmergeable.parts).toBeUndefined();
  expect(await byRemainder(() => unmergeable).parts!.collect(rows, undefined)).toBeUndefined();
});

it("exports the functions that make parts under the names that it gives", async () => {
  for (const { parts } of [count(), writeCsv("a"), writeJsonl("a")]) {
    const { module, name } = parts!.exported!;
    expect((await import(module))[name]).toBe((parts as any).collect);
  }
});

it("merges a part as older journals hold it", async () => {
  const style = { format: "csv", delimiter: ",", newline: "\n", escapeFormulas: true, header: true, bom: false };
  const cases = [
    [writeCsv(file("out.csv"), { columns: ["n"] }), "1\n", { columns: ["n"], style }, "n\n1\n"],
    [writeJsonl(file("out.jsonl")), '{"n":1}\n', { columns: null, style: { format: "jsonl" } }, '{"n":1}\n'],
  ] as const;
  for (const [collector, text, layout, whole] of cases) {
    const collection = await openCollector(collector);
    await collection.merge!({ bytes: Buffer.from(text), rows: 1, layout });
    expect(readFileSync((await collection.finish()).path, "utf8")).toBe(whole);
  }
});
