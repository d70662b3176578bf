import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { batched, count, flow, limiter, node, start, stateful, type RunOptions } from "millrace";
import { webClient } from "millrace/web";
import { expect, onTestFinished, test } from "vitest";
import { availableCores } from "../../src/components/threads/cores.js";
import { upTo, workspace } from "../journal/support.js";
import * as cheap from "./fixtures/cheap.js";

/** Runs a long job only until it is given this advice. */
async function expectAdvice(job: any, advice: string, input?: unknown, options?: RunOptions) {
  const handle = start<unknown, unknown>(job, input, options);
  onTestFinished(async () => {
    handle.cancel();
    await Promise.allSettled([handle.done]);
  });
  await expect.poll(() => handle.stats().advice ?? "", { timeout: 20_000 }).toContain(advice);
}

const slow = () => sleep(10);
const over = (child: any, options = {}) => flow("job").mapJoin(() => upTo(1e5), child, { into: count(), ...options });
const hourly = (count: number) => ({ count, perMs: 3_600_000 });

test.each([
  ["Its concurrency of 2 sets", node("a", slow, { concurrency: 2, limit: limiter({ concurrency: 9 }) })],
  [
    "Its limiter's concurrency of 3 sets",
    node("a", slow, { concurrency: 9, limit: limiter({ concurrency: 3, rate: hourly(1e6) }) }),
  ],
  [
    "Its limiter's rate of 5 in 1 h 0 min sets",
    node("a", slow, { limit: [limiter({ concurrency: 9 }), limiter({ rate: hourly(5) })] }),
  ],
  ["concurrency of 1 for each key", node("a", slow, { limit: limiter({ concurrency: 1, key: (n: any) => n % 2 }) })],
  ["Its concurrency of 1 sets", batched("a", (all: unknown[]) => sleep(10, all), { size: 2, concurrency: 1 })],
  ["one call at a time. Give it a key", stateful("a", () => ({}), slow)],
])("advice names the limit that binds: %s", (advice, child) => expectAdvice(over(child), advice));

test("advice names the join whose concurrency binds", async () => {
  const inner = flow("group").mapJoin(() => upTo(2), node("a", slow));
  await expectAdvice(over(inner, { concurrency: 5 }), "The concurrency of job/group, 5, sets the pace. Raise it");
});

const onThreads = { threads: 1, module: new URL("fixtures/cheap.js", import.meta.url) };

test("advice names the join's concurrency, not the workers, if offloaded calls only wait", () =>
  expectAdvice(cheap.waiting, "The concurrency of waiting/item, 8, sets the pace", undefined, onThreads));

test("advice is to remove offload from a step that costs less than its trip", () =>
  expectAdvice(cheap.sentAlone, "Remove offload from sentAlone/item/double", undefined, onThreads));

test.skipIf(availableCores() < 2)(
  "advice is to offload a join that reads a file and keeps the thread busy",
  async () => {
    const path = workspace().file("rows.csv");
    writeFileSync(path, `a,b\n${"1,2\n".repeat(2e6)}`);
    await expectAdvice(cheap.readInPlace, "offload: true on the mapJoin readInPlace/row", path);
  },
);

test("advice is to remove offload from a join whose file is too short to repay starting a worker", async () => {
  const path = workspace().file("rows.csv");
  writeFileSync(path, `a,b\n${"1,2\n".repeat(20_000)}`);
  const handle = start(cheap.readOnWorkers, path, onThreads);
  expect(await handle.done).toBe(20_000);
  expect(handle.stats().advice).toContain("Remove offload from readOnWorkers/row");
});

test.each([
  ["webClient's concurrency of 2 for each host", { concurrency: 2 }],
  ["webClient's rate of 1 in 200 ms for each host", { concurrency: 1000, rate: { count: 1, perMs: 200 } }],
])("advice names a web client's limit: %s", async (advice, options) => {
  const server = createServer((_, response) => void setTimeout(() => response.end("ok"), 20)).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  const web = webClient({ scope: url, ...options });
  const page = flow<number>("page").step("fetch", (n, context) => web.fetchPage(url + n, context));
  await expectAdvice(over(page, { concurrency: 16 }), advice);
});
