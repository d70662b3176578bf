import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { flow, start, type RunOptions, type RunStats } from "millrace";
import { describe, expect, test } from "vitest";
import { JournalReader } from "../../src/durable/sqlite/reader.js";
import { launch } from "../cli/support.js";
import { modes } from "../conformance/modes.js";
import { crashesOf, quiet, restore, upTo, workspace } from "../journal/support.js";
import * as flows from "./fixtures/counted.js";

// For a longer search: COUNT_CRASHES=50 COUNT_SEED=7 vitest run test/observers/counts --testTimeout 0
const { COUNT_CRASHES = 3, COUNT_SEED = 1 } = process.env;
const MODULE = new URL("fixtures/counted.js", import.meta.url);
const VICTIM = fileURLToPath(new URL("fixtures/counted-victim.js", import.meta.url));
/** `whole` is long enough to be cut into several parts, and the others to be read in several pieces. */
const ROWS = { steps: 600, pure: 600, offloaded: 600, whole: 6000, crawl: 400 };
type Name = keyof typeof ROWS;

const pick = (most: number, numRuns: number) => fc.sample(fc.noBias(fc.nat(most)), { seed: +COUNT_SEED, numRuns });
const countsOf = ({ nodes }: RunStats) =>
  nodes.map(({ node, done, failed, filtered, running, waiting, items }) => {
    return { node, done, failed, filtered, running, waiting, items };
  });
const endedIn = ({ nodes: [{ items }] }: RunStats) => items!.collected + items!.filtered + items!.failed;

async function statsOf(name: Name, input: object, options: RunOptions, onStart?: (run: any) => void) {
  const handle = start<object, unknown>(flows[name] as any, input, { ...options, observer: { ...quiet, onStart } });
  await handle.done;
  return handle.stats();
}

async function setUp(name: Name) {
  const rows = ROWS[name];
  const input = { from: workspace().file("rows.csv"), rows };
  const lines = upTo(rows).map((id) => `${String(id).padStart(6, "0")},${"x".repeat(60)}\n`);
  writeFileSync(input.from, `id,note\n${lines.join("")}`);
  const unbroken = await statsOf(name, input, { threads: 0 });
  const failures = unbroken.nodes.reduce((sum, { kind, failed }) => sum + (kind === "step" ? failed : 0), 0);
  expect(unbroken.nodes[0].items!.failed).toBeGreaterThan(5);
  const { folder, journal } = workspace();
  const stored = () => new JournalReader(journal).summary();

  /** No count runs ahead of the unbroken run's, and progress says what the counts do. */
  const expectOnTheWay = (stats: RunStats) => {
    stats.nodes.forEach(({ node, done, failed }, n) => {
      expect(done, node).toBeLessThanOrEqual(unbroken.nodes[n].done);
      expect(failed, node).toBeLessThanOrEqual(unbroken.nodes[n].failed);
    });
    const { progress, items, running, waiting } = stats.nodes[0];
    if (!progress?.total) return;
    const done = name === "crawl" ? progress.done : (rows * progress.done) / progress.total;
    const slack = name === "crawl" ? 0 : rows / 50;
    expect(done).toBeGreaterThanOrEqual(endedIn(stats) - slack);
    // Items that have ended, and wait for an earlier one, are done too. Those of a slice are not yet counted as read.
    if (name !== "whole") expect(done).toBeLessThanOrEqual((running ? endedIn(stats) + waiting : items!.read) + slack);
    if (name === "crawl") expect(progress.total).toBeLessThanOrEqual(endedIn(unbroken));
  };
  const expectInterrupted = () => {
    const { state, stats, failures } = stored();
    if (state === "done") return;
    expect(state).toBe("interrupted");
    expect(stats!.nodes.filter(({ running, waiting }) => running + waiting > 0)).toEqual([]);
    expectOnTheWay(stats!);
    const failedAt = (step: string) => stats!.nodes.find(({ node }) => node.endsWith(step))?.failed ?? 0;
    expect(stats!.nodes[0].items!.failed).toBe(failedAt("/quote") + failedAt("/fetch"));
    expect(failures.stored).toBe(stats!.nodes[0].items!.failed + failedAt("/stamp"));
  };
  const expectFinished = (stats: RunStats) => {
    expect(countsOf(stats)).toEqual(countsOf(unbroken));
    expect(countsOf(stored().stats!)).toEqual(countsOf(unbroken));
    expect(stored().failures).toEqual({ stored: failures, omitted: 0 });
  };
  return { input, folder, journal, ended: endedIn(unbroken), expectOnTheWay, expectInterrupted, expectFinished };
}

describe.each(modes.filter(({ name }) => !name.includes("journal")))("with a journal, $name", (mode) => {
  const names: Name[] = mode.offloads ? ["offloaded", "whole", "crawl"] : ["steps", "pure", "whole", "crawl"];

  test.each(names)("%s counts as an unbroken run does, after crashes at random commits", async (name) => {
    const { input, folder, journal, expectOnTheWay, expectInterrupted, expectFinished } = await setUp(name);
    const options = { ...(await mode.options(MODULE)), journal };
    const crashesOfRun = async () => {
      let view: { stats(): RunStats } | undefined;
      const job = () => statsOf(name, input, options, (run) => (view = run));
      const { settled, crashes } = await crashesOf(folder, job, () => view?.stats());
      if (settled.status === "rejected") throw settled.reason;
      expectFinished(settled.value);
      for (const { note } of crashes) if (note) expectOnTheWay(note);
      return crashes;
    };
    const first = await crashesOfRun();
    let crashes = first;
    // Every other crash is that of a run which had itself been resumed.
    for (const [n, at] of pick(1000, +COUNT_CRASHES).entries()) {
      const from = n % 2 ? crashes : first;
      restore(folder, from[Math.floor((at / 1001) * from.length)].files);
      expectInterrupted();
      crashes = await crashesOfRun();
    }
  });

  test.each(names.slice(-3))("%s counts as an unbroken run does, after SIGKILLs", async (name) => {
    const { input, folder, journal, ended, expectInterrupted, expectFinished } = await setUp(name);
    const job = { name, input, options: { ...(await mode.options(MODULE)), journal } };
    const runUntil = (killAt?: number) =>
      launch(folder, process.execPath, [VICTIM, JSON.stringify({ ...job, killAt })]).ended;
    for (const killAt of pick(Math.floor(ended * 0.6), 2).sort((a, b) => a - b)) {
      const { code, stderr } = await runUntil(killAt + 1);
      expect(stderr).toBe("");
      // On a busy machine the first look may come only after the end.
      if (code === null) expectInterrupted();
    }
    expectFinished(JSON.parse((await runUntil()).stdout));
  });
});

test("an item that failed, and succeeds on resume, is not counted as failed", async () => {
  let isMended = false;
  const check = (n: number) => (n === 50 && !isMended ? Promise.reject(new Error("no")) : n);
  const job = flow("job").mapJoin(() => upTo(100), flow<number>("item").step("check", check));
  const { journal } = workspace();
  await expect(start(job, 0, { journal }).done).rejects.toThrow("no");
  isMended = true;
  const handle = start(job, 0, { journal });
  await handle.done;
  for (const stats of [handle.stats(), new JournalReader(journal).summary().stats!]) {
    expect(countsOf(stats)).toMatchObject([
      { done: 1, failed: 0, items: { read: 100, collected: 100, filtered: 0, failed: 0 } },
      { done: 100, failed: 0 },
    ]);
  }
});
