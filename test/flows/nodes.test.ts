/** On fake timers throughout, as users test their own flows: `Date.now()` is then exact. */
import { batched, flow, limiter, node, start, run, stateful, toArray } from "millrace";
import { describe, expect, it, vi } from "vitest";
import { aborted, fail, failureOf, never, same, sleep, upTo, useFakeTimers, withAllTimers } from "./support.js";
import { each, finish, timed } from "./timed.js";

useFakeTimers();

describe("a batched node", () => {
  function recording(options: object, serve: (values: any[], attempt: number) => any = same) {
    const calls: { at: number; values: unknown[] }[] = [];
    const fn = (values: any[], { attempt }: any) => (
      calls.push({ at: Date.now(), values: [...values] }),
      serve(values, attempt)
    );
    return { step: batched("serve", fn, options), calls, sizes: () => calls.map(({ values }) => values.length) };
  }
  const arriving = (step: any) =>
    each(
      flow<number>("item")
        .step("arrive", (ms) => sleep(ms, ms))
        .step(step),
    );

  it("fills batches larger than a join's usual 64 children", async () => {
    const { step, sizes } = recording({ size: 500 }, (values) => sleep(10, values));
    expect(await finish(each(step), upTo(1200))).toEqual(upTo(1200));
    expect(sizes()).toEqual([500, 500, 200]);
  });

  it("still lets only 64 into the step after it", async () => {
    const after = timed({}, 10);
    await finish(
      each(
        flow("item")
          .step(recording({ size: 200 }).step)
          .step(after.step),
      ),
      upTo(200),
    );
    expect(after.starts.filter((at) => at === after.starts[0])).toHaveLength(64);
  });

  it("waits waitMs for flows that are on their way, and not at all for the last", async () => {
    const { step, calls } = recording({ size: 10, waitMs: 50 });
    await finish(arriving(step), [0, 20, 1000]);
    expect(calls).toEqual([
      { at: 50, values: [0, 20] },
      { at: 1000, values: [1000] },
    ]);
  });

  it("does not wait for a flow that has been filtered out", async () => {
    const { step, calls } = recording({ size: 10, waitMs: 60_000 });
    await finish(
      each(
        flow<number>("item")
          .filter("soon", (ms) => sleep(ms, ms < 50))
          .step(step),
      ),
      [0, 100],
    );
    expect(calls).toMatchObject([{ values: [0] }]);
    expect(calls[0].at).toBeLessThan(1000);
  });

  it("follows fake timers through a pipeline of part batches and delays", async () => {
    const stages = upTo(6).reduce(
      (item, n) => item.step(batched(`batch${n}`, same<any[]>)).step(`wait${n}`, (value) => sleep(10, value)),
      flow<any>("item"),
    );
    expect(await finish(each(stages), upTo(3))).toEqual(upTo(3));
  });

  it("follows fake timers when part batches come one after another", async () => {
    const { step } = recording({});
    expect(
      await finish(
        each(step, { concurrency: 1 }).step("wait", (all) => sleep(10, all)),
        upTo(500),
      ),
    ).toEqual(upTo(500));
  });

  it("serves flows from different places together", async () => {
    const { step, sizes } = recording({});
    expect(
      await finish(flow<number>("f").forkJoin({ a: step, b: (f) => f.step("next", () => 2).step(step) }), 1),
    ).toEqual({
      a: 1,
      b: 2,
    });
    expect(sizes()).toEqual([2]);
  });

  it("retries only the items that came back as errors", async () => {
    const { step, calls } = recording({ retry: {} }, (values, attempt) =>
      values.map((n) => (n >= attempt ? new Error("no") : n)),
    );
    const { results, failures } = await finish(each(step, { onError: toArray() }), upTo(4));
    expect(calls.map(({ values }) => values)).toEqual([upTo(4), [1, 2, 3], [2, 3]]);
    expect(results).toEqual([0, 1, 2]);
    expect(failures).toMatchObject([{ input: 3, error: { attempts: 3 } }]);
  });

  it.each([
    ["throws", () => fail("down"), "down"],
    ["gives too few results", () => [1], "one result for each of its 3 values"],
    ["gives no array", () => undefined, "one result for each"],
    ["times out", never, "100 ms"],
  ])("fails every flow of a call that %s", async (_, serve, message) => {
    const { failures } = await finish(each(recording({ timeoutMs: 100 }, serve).step, { onError: toArray() }), upTo(3));
    expect(failures.map(({ error }: any) => error.message)).toEqual(
      new Array(3).fill(expect.stringContaining(message)),
    );
  });

  it("matches by position even if the function empties its list", async () => {
    expect(await finish(each(recording({}, (values) => values.splice(0)).step), upTo(3))).toEqual(upTo(3));
  });

  it("counts a call, not an item, against its limits", async () => {
    const { step, calls } = recording({ size: 2, limit: limiter({ rate: { count: 1, perMs: 100 } }) });
    await finish(each(step), upTo(6));
    expect(calls.map(({ at }) => at)).toEqual([0, 100, 200]);
  });

  it("goes on for the other flows when one of a batch is cancelled", async () => {
    const step = batched(
      "serve",
      (values: number[], { signal }) => sleep(100).then(() => values.map(() => signal.aborted)),
      { size: 2 },
    );
    const doomed = flow<number>("doomed")
      .forkJoin({ step, culprit: node("fail", () => sleep(10).then(() => fail("no"))) })
      .recover("recovered", () => "recovered");
    expect(await finish(flow<number>("f").forkJoin({ doomed, step }), 1)).toEqual({ doomed: "recovered", step: false });
  });

  it("still gets the value of a flow that is cancelled as its batch fills", async () => {
    const { step, calls } = recording({ size: 3 });
    const item = flow<number>("item").forkJoin({ step, check: node("check", (n) => n === 2 && fail("no")) });
    const { results, failures } = await finish(each(item, { onError: toArray() }), upTo(3));
    expect([calls[0].values, results.length, failures.length]).toEqual([[0, 1, 2], 2, 1]);
  });

  it("is aborted and waited for once all its flows are cancelled", async () => {
    const step = batched("serve", (_: number[], { signal }) => aborted(signal).then(() => sleep(7, [])), { size: 2 });
    const handle = start(each(step), upTo(3));
    await vi.advanceTimersByTimeAsync(100);
    handle.cancel();
    expect(await withAllTimers(failureOf(handle.done).then(() => Date.now()))).toBe(107);
  });
});

describe("a stateful node", () => {
  it("serves flows in the order they came, and different keys at the same time", async () => {
    const visit = stateful(
      "visit",
      () => [] as string[],
      async (seen, word: string) => (await sleep(10), seen.push(word), seen),
      {
        key: (word) => word[0],
      },
    );
    expect(await finish(each(visit), ["a1", "b1", "a2"])).toEqual([["a1"], ["b1"], ["a1", "a2"]]);
    expect(Date.now()).toBe(20);
  });

  it("has one state wherever it stands in a flow, and serves the next after a failure", async () => {
    const next = stateful(
      "next",
      () => ({ n: 0 }),
      (state) => (++state.n === 2 ? fail("two") : state.n),
    );
    const chain = flow("f")
      .step(next)
      .call(
        flow("g")
          .step(next)
          .recover("skip", () => 0),
      )
      .step(next);
    expect(await finish(chain)).toBe(3);
  });
});

describe("a long run of items with one key", () => {
  it("holds up no other key in a join with default concurrency", async () => {
    const { step, starts, values } = timed({ limit: limiter({ concurrency: 1, key: same<string> }) }, 10);
    const began = Date.now();
    await finish(each(step), [...upTo(500).map(() => "busy"), "other"]);
    expect(starts[values.indexOf("other")] - began).toBeLessThan(10);
  });

  it("admits only a bounded number more", async () => {
    let pulled = 0;
    const step = node("stuck", never, { limit: limiter({ concurrency: 1, key: () => "busy" }) });
    function* endless() {
      for (;;) yield pulled++;
    }
    const handle = start(flow("all").mapJoin(endless, step), undefined, { graceMs: 0 });
    await vi.runAllTimersAsync();
    expect(pulled).toBe(64 + 1024);
    handle.cancel();
    await failureOf(withAllTimers(handle.done));
  });
});

it("gives each flow its own copy of a result that a batch repeats", async () => {
  const row = { notes: [] as string[] };
  const lookUp = batched("look up", (names: string[]) => names.map(() => row));
  const note = flow<string>("note")
    .step(lookUp)
    .step("add", (found) => found.notes.push("seen"));
  expect(await run(flow("all").mapJoin(() => ["ann", "bo"], note))).toEqual([1, 1]);
});
