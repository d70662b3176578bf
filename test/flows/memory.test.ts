import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, it } from "vitest";

const script = fileURLToPath(new URL("fixtures/memory.js", import.meta.url));

async function measure(job: string, flags: string[] = []) {
  return JSON.parse((await promisify(execFile)(process.execPath, [...flags, script, job])).stdout);
}

it.each([
  ["400 results of 4 MB behind one slow item", "ordered", 1600],
  ["the same as text, which lives in the heap", "orderedText", 1600],
  ["the same from workers", "orderedOffloaded", 1600],
  ["results of 1 MB after many small offloaded ones", "growing", 1000],
  ["the same in a join that travels whole", "growingWhole", 1000],
  ["items of 1 MB after many small ones, with small results", "largeItems", 1000],
  ["inputs of 1 MB that are dispatched to a slow flow", "dispatching", 1500],
  ["values of 1 MB in flows that sleep", "sleeping", 1000],
])("keeps under 600 MB for %s", async (_, job, megabytes) => {
  const { outcome, peak } = await measure(job);
  expect(outcome).toBe(megabytes);
  expect(peak).toBeLessThan(600);
});

it("counts 200,000 failed dispatched flows in a 64 MB heap, and keeps 10,000 of their errors", async () => {
  const { outcome } = await measure("failing", ["--max-old-space-size=64"]);
  expect(outcome).toEqual({ errors: 10_000, message: expect.stringMatching(/199,?999 more/) });
});
