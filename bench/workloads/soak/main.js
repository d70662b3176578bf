// Runs jobs back to back, with failing items, timeouts, dying workers and cancellations, and checks every total.
// Usage: node --expose-gc bench/workloads/soak/main.js [minutes]
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { JOBS, totals } from "./jobs.js";

const ALLOWED_HEAP_GROWTH = 10e6;

const minutes = Number(process.argv[2] ?? 15);
// Even a short soak needs several readings of the heap to compare.
const readings = Math.max(Math.ceil(minutes), 4);
const folder = mkdtempSync(join(tmpdir(), "millrace-soak-"));

const heaps = [];
let rounds = 0;
for (let reading = 1; reading <= readings; reading++) {
  do {
    for (const job of JOBS) await job(rounds, folder);
    rounds++;
  } while (performance.now() < (reading / readings) * minutes * 60_000);
  globalThis.gc();
  const { heapUsed, rss } = process.memoryUsage();
  heaps.push(heapUsed);
  const memory = { heapMB: Math.round(heapUsed / 1e5) / 10, rssMB: Math.round(rss / 1e6) };
  console.log(JSON.stringify({ seconds: Math.round(process.uptime()), ...memory, rounds, ...totals }));
}
rmSync(folder, { recursive: true });
assert.ok(heaps.at(-1) - heaps[0] < ALLOWED_HEAP_GROWTH, "the heap grew");
