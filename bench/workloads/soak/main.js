// Runs jobs back to back, with failing items, timeouts, dying workers and cancellations, and checks every total.
// Usage: node --expose-gc bench/workloads/soak/main.js [minutes]
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { start } from "../../../dist/index.js";
import soak, { fails, isFiltered, valueOf } from "./flow.js";

const SIZE = 20_000;
const ALLOWED_HEAP_GROWTH = 10e6;

const minutes = Number(process.argv[2] ?? 15);
const module = new URL("./flow.js", import.meta.url);
const folder = mkdtempSync(join(tmpdir(), "millrace-soak-"));
const totals = { jobs: 0, items: 0, failures: 0, cancellations: 0, deaths: 0 };
const observer = { onLog: ({ message }) => void (totals.deaths += message.startsWith("A worker")) };

function expectedOf(first) {
  const ids = Array.from({ length: SIZE }, (_, n) => first + n).filter((id) => !isFiltered(id));
  const good = ids.filter((id) => !fails(id));
  return { results: good.reduce((sum, id) => sum + valueOf(id), 0), failures: ids.length - good.length };
}

/** Every third job has a journal. A cancelled job is resumed if it has one, and otherwise starts again. */
async function runJob(job) {
  const input = { first: job * SIZE, size: SIZE, deathRate: 1 / SIZE };
  const journal = job % 3 === 0 ? join(folder, "run.db") : undefined;
  for (let cancellations = 2, fresh = true; ; cancellations--, fresh = false) {
    const handle = start(soak, input, { module, journal, fresh, observer, threads: job % 3 === 1 ? 0 : 2 });
    const timer = cancellations > 0 ? setTimeout(() => handle.cancel(), Math.random() * 500) : undefined;
    try {
      const result = await handle.done;
      const { read, collected, filtered, failed } = handle.stats().nodes[0].items;
      assert.deepEqual(result, expectedOf(input.first));
      assert.deepEqual([read, collected + filtered + failed], [SIZE, SIZE]);
      return result;
    } catch (error) {
      if (error.code !== "CANCELLED") throw error;
      totals.cancellations++;
    } finally {
      clearTimeout(timer);
    }
  }
}

const heaps = [];
for (let minute = 1; minute <= minutes; minute++) {
  while (performance.now() < minute * 60_000) {
    const { failures } = await runJob(totals.jobs++);
    totals.items += SIZE;
    totals.failures += failures;
  }
  globalThis.gc();
  const { heapUsed, rss } = process.memoryUsage();
  heaps.push(heapUsed);
  console.log(
    JSON.stringify({ minute, heapMB: Math.round(heapUsed / 1e5) / 10, rssMB: Math.round(rss / 1e6), ...totals }),
  );
}
rmSync(folder, { recursive: true });
assert.ok(heaps.at(-1) - heaps[0] < ALLOWED_HEAP_GROWTH, "the heap grew");
