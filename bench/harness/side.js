// The process in which one side of one case runs. It answers its parent with one sample for each timed run.
import { existsSync, readFileSync } from "node:fs";
import { needsMore } from "./budget.js";

/** On Linux `maxRSS` starts at the size of the process that forked this one, so the kernel's own figure comes first. */
function peakMemory() {
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "utf8") : "";
  return 1024 * Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? process.resourceUsage().maxRSS);
}

/** Live bytes, on the heap and in buffers. The second collection finishes freeing the buffers that the first found. */
function liveMemory() {
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

async function sample({ before, run, result = (value) => value, metrics }, weigh) {
  const input = await before?.();
  const liveBefore = weigh ? liveMemory() : 0;
  const started = performance.now();
  const value = await run(input);
  const time = performance.now() - started;
  const memory = { peakMemory: peakMemory(), ...(weigh && { keptMemory: liveMemory() - liveBefore }) };
  return { metrics: { time, ...memory, ...(await metrics?.(value)) }, result: await result(value) };
}

const { module, name, side, context, runs, budgetMs } = await new Promise((resolve) =>
  process.once("message", resolve),
);
const definition = [(await import(module)).default].flat().find((candidate) => candidate.name === name);
const prepared = await definition.sides[side](context);
const subject = typeof prepared === "function" ? { run: prepared } : prepared;
const weigh = definition.targets.some(({ metric }) => metric === "keptMemory");

const samples = [];
try {
  while (needsMore(samples, runs, budgetMs)) samples.push(await sample(subject, weigh));
} finally {
  await subject.close?.();
}
process.send(samples, () => process.exit());
