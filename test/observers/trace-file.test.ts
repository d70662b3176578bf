import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as turn, setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { count, flow, node, run } from "millrace";
import { traceFile } from "millrace/observers";
import { expect, test } from "vitest";
import { scratch } from "../offload/scratch.js";

const eventsIn = (path: string): any[] => JSON.parse(readFileSync(path, "utf8"));
const slicesIn = (path: string) => eventsIn(path).filter(({ ph }) => ph === "X");
const range = (length: number) => Array.from({ length }, (_, n) => n);

test("has a slice for each flow and each attempt, with users' text as text", async () => {
  const path = join(scratch(), "t.json");
  const flaky = (_: unknown, { attempt }: { attempt: number }) =>
    attempt === 1 ? Promise.reject(new Error('"no"\n')) : sleep(5);
  await run(flow("job").step('say "é"', flaky, { retry: { attempts: 2, delayMs: 1 } }), 0, {
    observer: traceFile(path),
  });
  expect(slicesIn(path)).toMatchObject([
    { cat: "step", name: 'say "é"', args: { outcome: "failed", error: '"no"\n' } },
    { cat: "step", args: { outcome: "done", attempt: 2 } },
    { cat: "flow", name: "job" },
  ]);
  expect(slicesIn(path)[1].dur).toBeGreaterThan(3000);
});

test("the slices of a row nest, whatever the delays and failures, and rows are reused", async () => {
  const path = join(scratch(), "t.json");
  const work = node("work", async (turns: number) => {
    for (let n = 0; n < turns; n++) await turn();
    if (turns === 7) throw new Error("seven");
    return turns;
  });
  const item = flow<number>("item")
    .call(work)
    .forkJoin({ a: work, b: (f) => f.filter("odd", (n) => n % 2 === 1) });
  const job = flow<number[]>("job").mapJoin((items) => items, item, { concurrency: 4 });
  const property = fc.asyncProperty(fc.array(fc.nat(12), { minLength: 5, maxLength: 30 }), async (items) => {
    await run(job, items, { observer: traceFile(path), graceMs: 0 }).catch(() => {});
    const slices = slicesIn(path);
    expect(slices.length).toBeGreaterThan(4);
    const crosses = (a: any, b: any) => a.ts < b.ts && b.ts < a.ts + a.dur && a.ts + a.dur < b.ts + b.dur;
    expect(slices.filter((a) => slices.some((b) => a.pid === b.pid && a.tid === b.tid && crosses(a, b)))).toEqual([]);
    expect(Math.max(...slices.map(({ tid }) => tid))).toBeLessThanOrEqual(8);
  });
  await fc.assert(property, { seed: 7, numRuns: 40 });
});

test("is whole on disk while the run goes on", async () => {
  const path = join(scratch(), "t.json");
  const job = flow("job")
    .mapJoin(
      () => range(5000),
      node("same", (n: number) => n),
      { into: count() },
    )
    .step("look", () => slicesIn(path).length);
  expect(await run(job, 0, { observer: traceFile(path) })).toBeGreaterThan(8000);
});

test("stops at its limit, says so once, and lets the run finish", async () => {
  const path = join(scratch(), "t.json");
  const warnings: string[] = [];
  const observer = traceFile(path, { maxBytes: 100_000, onWarning: (message) => warnings.push(message) });
  const listeners = process.listenerCount("exit");
  const job = flow("job").mapJoin(
    () => range(20_000),
    node("same", (n: number) => n),
    { into: count() },
  );
  expect(await run(job, 0, { observer })).toBe(20_000);
  expect(warnings).toEqual([expect.stringContaining("limit of 0.1 MB")]);
  expect(statSync(path).size).toBeLessThan(101_000);
  expect(eventsIn(path).slice(-4)).toContainEqual(expect.objectContaining({ name: "The trace is full" }));
  expect(slicesIn(path).at(-1)).toMatchObject({ name: "job" });
  expect(process.listenerCount("exit")).toBe(listeners - 1);
});
