import { batched, flow, limiter, run, start, toArray, type Limiter } from "millrace";
import { expect, it, vi } from "vitest";
import { failureOf } from "../conformance/trial.js";
import { quiet, upTo, workspace } from "../journal/support.js";

const each = (fn: (n: number) => unknown, options: object, join: object = {}) =>
  flow<number>("job").mapJoin(upTo, flow<number>("item").step("call", fn, options), join);

it("a rate's window outlives the process", async () => {
  const { journal } = workspace();
  let calls = 0;
  for (let starts = 0; starts < 3; starts++) {
    // A new limiter has an empty window, as one in a new process has.
    const limit = limiter({ rate: { count: 10, perMs: 3_600_000 } });
    const job = start(
      each(() => calls++, { limit }),
      30,
      { journal },
    );
    await vi.waitUntil(() =>
      job.stats().nodes.some(({ node, done, waiting }) => node === "job/item/call" && done === 10 && waiting === 20),
    );
    job.cancel();
    await failureOf(job.done);
  }
  expect(calls).toBe(10);
});

it("actualCost gives back what a call did not use of the rate", async () => {
  const limit = limiter({ rate: { count: 100, perMs: 3_600_000 }, cost: 50, actualCost: () => 1 });
  expect(
    await run(
      each((n) => n, { limit }),
      51,
    ),
  ).toEqual(upTo(51));
});

it("a budget charges a failed call what its error says, and otherwise what it reserved", async () => {
  const callsWith = async (actualCost?: number) => {
    let calls = 0;
    const fail = () => Promise.reject(Object.assign(new Error(`call ${++calls}`), { actualCost }));
    const options = { limit: limiter({ total: 20, cost: 5 }), retry: { attempts: 100, delayMs: 0 } };
    expect((await failureOf(run(each(fail, options, { onError: toArray() }), 1))).code).toBe("BUDGET_SPENT");
    return calls;
  };
  expect([await callsWith(), await callsWith(1)]).toEqual([4, 16]);
});

it("a budget is for each key, and for each run", async () => {
  const job = each((n) => n, { limit: limiter({ total: 2, key: (n: number) => n % 2 }) });
  expect([await run(job, 4), await run(job, 4)]).toEqual([upTo(4), upTo(4)]);
  expect((await failureOf(run(job, 5))).message).toContain("is spent for 0");
});

it("a budget outlasts an edit, and goes on through retryFailed", async () => {
  const { journal } = workspace();
  let isBroken = true;
  const pay = (n: number) => (isBroken && n > 1 ? Promise.reject(new Error("broken")) : n);
  const job = (total: number, item = flow<number>("item"), more: Limiter[] = []) =>
    flow<number>("job").mapJoin(upTo, item.step("pay", pay, { limit: [...more, limiter({ total })] }), {
      onError: toArray(),
    });
  await run(job(5), 4, { journal });
  isBroken = false;
  const edited = flow<number>("item").step("added", (n) => n);
  const options = { journal, retryFailed: true, acceptChanges: true };
  expect((await failureOf(run(job(5, edited, [limiter({ concurrency: 9 })]), 4, options))).code).toBe("BUDGET_SPENT");
  expect(await run(job(6, edited), 4, { journal })).toEqual({ results: upTo(4), failures: [] });
});

it("a breaker and a budget treat a batch as one call", async () => {
  let calls = 0;
  const limit = limiter({ breaker: { failures: 2, probeMs: 1 }, total: 60, cost: (all: number[]) => all.length });
  const down = Object.assign(new Error("down"), { actualCost: 0 });
  const all = batched("all", (values: number[]) => (++calls <= 8 ? Promise.reject(down) : values), { size: 5, limit });
  const job = flow<number>("job").mapJoin(upTo, flow<number>("item").step(all));
  expect(await run(job, 60, { observer: quiet })).toEqual(upTo(60));
});

it("a breaker for one key holds no other, and takes no error that is not retryable for an outage", async () => {
  const done: number[] = [];
  const limit = limiter({ key: (n: number) => n % 2, breaker: { failures: 2, probeMs: 3_600_000 } });
  const call = (n: number) =>
    n % 2 === 0 ? Promise.reject(new Error("down")) : n < 10 ? Promise.reject(new RangeError()) : done.push(n);
  const retry = { delayMs: 0, when: (error: unknown) => !(error instanceof RangeError) };
  const job = start(each(call, { limit, retry }, { onError: toArray() }), 410, { observer: quiet });
  await vi.waitUntil(() => done.length === 200);
  job.cancel();
  expect((await failureOf(job.done)).code).toBe("CANCELLED");
});
