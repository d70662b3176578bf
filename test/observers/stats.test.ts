import { setTimeout as sleep } from "node:timers/promises";
import { count, flow, node, reduce, start } from "millrace";
import { expect, test, vi } from "vitest";

const range = (length: number) => Array.from({ length }, (_, n) => n);

test.each([
  ["its source has more", 100, 4, 6],
  ["its source has ended, and results wait for an earlier one", 10, 64, 6],
])("a join's progress counts the items that have ended, while %s", async (_, total, concurrency, done) => {
  const gate = node("gate", (n: number) => (n < 2 || n > 7 ? new Promise(() => {}) : n));
  const handle = start(
    flow("job").mapJoin(() => range(total), gate, { concurrency }),
    0,
    { graceMs: 0 },
  );
  await vi.waitFor(() => expect(handle.stats().nodes[0].progress).toEqual({ done, total }));
  handle.cancel();
  await expect(handle.done).rejects.toMatchObject({ code: "CANCELLED" });
});

const quick = flow<number>("row").step("quick", (n) => n);
const join = (child: any, options = {}, items: any = () => range(30)) => flow("job").mapJoin(items, child, options);

function spin(n: number) {
  for (const until = performance.now() + 10; performance.now() < until;);
  return n;
}

async function* trickle() {
  for (const n of range(30)) yield sleep(10, n);
}

test.each([
  ["cpu", "job/row/slow", join(quick.step("slow", spin))],
  ["latency", "job/row/slow", join(quick.step("slow", () => sleep(300)))],
  ["limit", "job/row/slow", join(quick.step("slow", () => sleep(10), { concurrency: 1 }))],
  ["source", "job/row", join(quick, { into: count() }, trickle)],
  [
    "collector",
    "job/row",
    join(quick, {
      into: reduce(
        () => 0,
        () => sleep(10, 0),
      ),
    }),
  ],
  [
    "latency",
    "job/row/slow",
    join(
      quick.step("slow", () => sleep(1000)),
      { into: { open: () => sleep(100, { add() {}, finish() {} }) } },
      () => [1],
    ),
  ],
])("the bottleneck is named when it is %s", async (reason, node, job) => {
  const handle = start(job);
  await handle.done;
  expect(handle.stats().bottleneck).toMatchObject({ reason, node });
});
