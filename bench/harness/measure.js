import { deepStrictEqual } from "node:assert";
import { fork, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { needsMore } from "./budget.js";

const SIDE_PROCESS = new URL("side.js", import.meta.url);
const DEFAULT_TIMEOUT_MS = 300_000;

/** What the current case has to undo, oldest first. */
const undo = [];
const interrupted = new AbortController();

/** For inputs that several cases read. */
const sharedDir = mkdtempSync(join(tmpdir(), "millrace-bench-"));
process.once("exit", () => rmSync(sharedDir, { recursive: true, force: true }));

async function tearDown() {
  while (undo.length > 0) await undo.pop()();
}

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => interrupted.abort());
}

function limitsOf({ timeoutMs = DEFAULT_TIMEOUT_MS }) {
  return { timeout: timeoutMs, signal: interrupted.signal, killSignal: "SIGKILL" };
}

async function succeeded(child) {
  const [code, signal] = await once(child, "close");
  if (code !== 0) throw new Error(signal ? `timed out or was killed (${signal})` : `exited with code ${code}`);
}

/** Times `node ...args` from spawn to exit. Its result is what it prints. */
async function sampleCommand(definition, args) {
  const started = performance.now();
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"], ...limitsOf(definition) });
  const [output] = await Promise.all([text(child.stdout), succeeded(child)]);
  return [{ metrics: { time: performance.now() - started }, result: output.trim() }];
}

async function sampleInProcess(definition, side, context, { runs, budgetMs, profile }) {
  const profiling = profile ? ["--cpu-prof", `--cpu-prof-dir=${profile}`] : [];
  const execArgv = ["--expose-gc", ...profiling, ...(definition.nodeOptions ?? [])];
  const child = fork(SIDE_PROCESS, { execArgv, serialization: "advanced", ...limitsOf(definition) });
  let samples;
  child.once("message", (message) => (samples = message));
  child.send({ module: definition.module, name: definition.name, side, context, runs, budgetMs });
  await succeeded(child);
  if (!samples) throw new Error("exited before it had finished");
  return samples;
}

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

async function measureSide(definition, side, context, check, { warmUps, runs, budgetMs, profile }) {
  const { command } = definition.sides[side];
  const samples = [];
  while (needsMore(samples, warmUps + runs, budgetMs)) {
    await definition.beforeProcess?.(context, side);
    const taken = command
      ? await sampleCommand(definition, command(context))
      : await sampleInProcess(definition, side, context, {
          runs: definition.fresh ? 1 : warmUps + runs,
          budgetMs,
          profile,
        });
    for (const { result } of taken) await check(result, context, side);
    samples.push(...taken);
  }
  // A first run that uses up the budget is the only one, and counts.
  const counted = samples.slice(Math.min(warmUps, samples.length - 1)).map(({ metrics }) => metrics);
  const times = counted.map(({ time }) => time);
  const medians = Object.keys(counted[0]).map((metric) => [metric, median(counted.map((run) => run[metric]))]);
  return {
    metrics: Object.fromEntries(medians),
    fastest: Math.min(...times),
    slowest: Math.max(...times),
    runs: times.length,
  };
}

async function checkerOf(definition, context) {
  if (definition.check) return definition.check;
  if (!("expected" in definition)) throw new Error("a case needs `expected` or `check`");
  const expected = typeof definition.expected === "function" ? await definition.expected(context) : definition.expected;
  return (result) => deepStrictEqual(result, expected);
}

/** Measures `options.sides` one after another. Returns, by side, its medians or the error that stopped it. */
export async function measureCase(definition, options) {
  const measured = new Map();
  const record = (side, outcome) => {
    measured.set(side, outcome);
    options.onSide(side, outcome);
  };
  const dir = mkdtempSync(join(tmpdir(), "millrace-bench-"));
  undo.push(() => rmSync(dir, { recursive: true, force: true }));
  try {
    const place = { dir, sharedDir, sides: options.sides, defer: (action) => undo.push(action) };
    const context = { dir, ...(await definition.setUp?.(place)) };
    const check = await checkerOf(definition, context);
    for (const side of options.sides) {
      const outcome = await measureSide(definition, side, context, check, options).catch((error) => ({ error }));
      if (interrupted.signal.aborted) break;
      record(side, outcome);
    }
  } catch (error) {
    record("set-up", { error });
  } finally {
    await tearDown();
  }
  if (interrupted.signal.aborted) process.exit(130);
  return measured;
}
