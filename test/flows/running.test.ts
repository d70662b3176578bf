import { setImmediate } from "node:timers/promises";
import { count, flow, node, resource, run, start, stream, toArray, type Observer, type Span } from "millrace";
import { afterEach, describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { aborted, atRest, fail, failureOf, gate, logs, never, same, upTo } from "./support.js";

const root = flow<any>("root");
const boom = node("boom", (_: any) => fail("boom"));

afterEach(() => void vi.restoreAllMocks());

describe("a failure", () => {
  it.each([[undefined], [null], ["text"], [0], [Symbol("s")], [Object.create(null)]])(
    "keeps %o as its cause",
    async (thrown) => {
      for (const fn of [
        () => Promise.reject(thrown),
        () => {
          throw thrown;
        },
      ]) {
        const error = await failureOf(run(root.step("throw", fn, { retry: { attempts: 2, delayMs: 0 } })));
        expect([error.code, error.attempts, error.cause]).toEqual(["STEP_FAILED", 2, thrown]);
      }
    },
  );

  it("can be a step's own AbortError, or the cancellation of a run inside it", async () => {
    const inner = node("inner", () => run(root, 1, { signal: AbortSignal.abort() }));
    const own = node("own", () => AbortSignal.abort().throwIfAborted());
    for (const step of [inner, own]) {
      expect(await run(root.step(step).recover("code", ({ code }) => code))).toBe("STEP_FAILED");
    }
  });

  it("is not made of an Error that a step returns", async () => {
    expect(await run(root.step("give", () => new Error("data")))).toEqual(new Error("data"));
  });

  it("comes once from a thenable that calls back twice", async () => {
    const after = vi.fn(same);
    const twice = () => ({ then: (resolve: any, reject: any) => (resolve(1), resolve(2), reject(new Error("late"))) });
    expect(await run(root.step("twice", twice).step("after", after))).toBe(1);
    expect(after).toHaveBeenCalledOnce();
  });

  const broken = () => fail("broken");
  it.each([
    ["select", root.branch(broken as () => "a", { a: boom })],
    ["an async select", root.branch(async (): Promise<"a"> => broken(), { a: boom })],
    ["until", root.loop((f) => f, { until: broken })],
    ["an async until", root.loop((f) => f, { until: async () => broken() })],
    ["distinctBy", root.gather(() => [1], boom, { distinctBy: broken })],
    ["the function for into", root.mapJoin(() => [1], boom, { into: broken })],
    ["the items of mapDispatch", root.mapDispatch(broken, boom)],
    ["the graph of graphJoin", root.graphJoin(broken, boom)],
    [
      "a getter, while a value is copied",
      root
        .step("odd", () => ({
          get x() {
            return broken();
          },
        }))
        .forkJoin({ a: boom, b: boom }),
    ],
  ])("of %s can be recovered from", async (_, given: any) => {
    expect(
      await run(
        given.recover("why", ({ cause }: any) => cause.message),
        1,
      ),
    ).toBe("broken");
  });

  it("of a later node is not for an earlier recover, and that of a handler is for the next", async () => {
    const chain = root
      .recover("early", () => "early")
      .step(boom)
      .recover("broken", () => fail("handler"));
    expect(await run(chain.recover("last", ({ node }) => node))).toBe("root/broken");
  });

  it("is not lost when recover's `when` throws, nor is that one", async () => {
    const { entries, observer } = logs();
    const error = await failureOf(run(root.step(boom).recover("r", same, { when: broken }), 1, { observer }));
    expect(JSON.stringify([error.message, error.errors?.map(String), entries])).toMatch(/boom.*broken/);
  });

  it("of `as` on a value that is no object says so", async () => {
    const { message } = await failureOf(run(root.step("x", same, { as: "y" }), [1]));
    expect(message).toContain('as: "y" adds a property to an object');
  });

  it("of each of ten thousand dispatched flows is in `errors`", async () => {
    expect((await failureOf(run(root.mapDispatch(same, boom), upTo(10_000)))).errors).toHaveLength(10_000);
  });

  it("of a gather cancels what was dispatched beneath it, and nothing else", async () => {
    const events: string[] = [];
    const { opened, open } = gate();
    const beneath = node("beneath", (_, { signal }) => aborted(signal).then(() => events.push("beneath aborted")));
    const beside = node("beside", (_, { signal }) =>
      opened.then(() => events.push(`beside aborted: ${signal.aborted}`)),
    );
    const child = flow("child")
      .dispatch(beneath)
      .step("wait", () => setImmediate())
      .step(boom);
    await run(
      root
        .dispatch(beside)
        .gather(() => [undefined], child)
        .recover("open", () => open()),
    );
    expect(events).toEqual(["beneath aborted", "beside aborted: false"]);
  });

  it("of its creator does not abort the lazy items of a mapDispatch", async () => {
    const seen: number[] = [];
    const items = async function* (_: unknown, { signal }: any) {
      for (const n of upTo(3)) yield await setImmediate(n, { signal });
    };
    const creator = flow("creator")
      .mapDispatch(
        items,
        node("see", (n: number) => seen.push(n)),
      )
      .step("wait", (_, { signal }) => aborted(signal));
    const culprit = node("culprit", () => setImmediate().then(broken));
    await run(root.forkJoin({ creator, culprit }).recover("fine", () => {}));
    expect(seen).toEqual(upTo(3));
  });

  it("aborts the lazy items of a mapDispatch when their owner is cancelled", async () => {
    const waiting = gate();
    const ended = vi.fn();
    const items = async function* (_: unknown, { signal }: any) {
      waiting.open();
      yield await aborted(signal).then(ended);
    };
    const handle = start(root.mapDispatch(items, boom), 1, { graceMs: 50 });
    await Promise.all([handle.result, waiting.opened]);
    handle.cancel();
    await failureOf(handle.done);
    expect(ended).toHaveBeenCalledOnce();
  });
});

describe("copies", () => {
  class Client {}
  const see = node("see", same<any>);

  it("share what the codec does not know, and keep cycles and repeats", async () => {
    const value: any = { client: new Client(), call: () => 1, list: [] };
    Object.assign(value, { self: value, again: value.list });
    const { a, b } = await run(root.forkJoin({ a: see, b: see }), value);
    expect([a === b, a.list === b.list]).toEqual([false, false]);
    expect([a.client === b.client, a.call === b.call, a.self === a, a.again === a.list]).not.toContain(false);
  });

  it("are skipped with share", async () => {
    const value = {};
    const { a, b } = await run(root.step("value", () => value).forkJoin({ a: see, b: see }, { share: true }));
    expect([a === value, b === value]).toEqual([true, true]);
  });

  it("are made of a value nested a hundred thousand deep", async () => {
    const list = upTo(100_000).reduce((next) => ({ next }), {});
    const depth = node("depth", (at: any) => {
      let n = 0;
      for (; at.next; at = at.next) n++;
      return n;
    });
    expect(await run(root.step("list", () => list).forkJoin({ a: depth, b: depth }))).toEqual({
      a: 100_000,
      b: 100_000,
    });
  });
});

describe("depth", () => {
  const down = (bottom: any) => {
    const level: any = flow<number>("level").branch((n) => n === 0, {
      true: bottom,
      false: (f) =>
        f
          .mapJoin(
            (n) => [n - 1],
            () => level,
          )
          .step("up", ([n]: any) => n + 1),
    });
    return level;
  };

  it("costs no stack on the way down and up, and does not lengthen ids", async () => {
    expect(await run(down(node("zero", (_, { id }) => Number(id.length > 200))), 30_000)).toBe(30_000);
  });

  it("costs no stack for a failure", async () => {
    expect(await failureOf(run(down(boom), 30_000))).toMatchObject({ node: "level/true/boom" });
  });

  it("costs no stack for a cancellation", async () => {
    const handle: any = start(down(node("cancel", () => handle.cancel())), 30_000);
    expect(await failureOf(handle.done)).toMatchObject({ code: "CANCELLED" });
  });

  it("costs no stack in a chain of twenty thousand steps", async () => {
    const next = node("next", (n: number) => n + 1);
    expect(
      await run(
        upTo(20_000).reduce((chain) => chain.step(next), flow<number>("chain")),
        0,
      ),
    ).toBe(20_000);
  });

  it("costs no stack when fifty thousand flows wait for one permit", async () => {
    const first = node("first", (n: number) => (n === 0 ? atRest(() => arrived) : n), { concurrency: 1 });
    let arrived = 0;
    const queueing = root.mapJoin(same<number[]>, (f) => f.step("arrive", (n) => (arrived++, n)).step(first), {
      concurrency: 50_000,
      into: count(),
    });
    expect(await run(queueing, upTo(50_000))).toBe(50_000);
  });

  it.each([
    ["synchronous", same],
    ["async", async (value: unknown) => value],
  ])("lets a timer cancel an endless %s loop", async (_, fn) => {
    const endless = root.loop(node("turn", fn), { until: () => false });
    expect(await failureOf(run(endless, 1, { signal: AbortSignal.timeout(5) }))).toMatchObject({ code: "CANCELLED" });
  });

  it("lets a timer cancel endless retries without delay, and a gather that drops every item", async () => {
    const retrying = root.step("again", () => fail("no"), { retry: { attempts: Infinity, delayMs: 0 } });
    const ones = function* () {
      for (;;) yield 1;
    };
    for (const endless of [retrying, root.gather(ones, node("see", same<number>), { distinctBy: same })]) {
      expect(await failureOf(run<any, unknown>(endless, 1, { signal: AbortSignal.timeout(5) }))).toMatchObject({
        code: "CANCELLED",
      });
    }
  });
});

describe("a backlog of dispatched flows", () => {
  it("pauses the source that feeds it from outside", async () => {
    let pulled = 0;
    const { opened, open } = gate();
    const served = vi.fn(() => opened);
    const items = function* () {
      while (pulled < 5000) yield pulled++;
    };
    const running = run(root.mapJoin(items, (f) => f.dispatch(node("serve", served)), { into: count() }));
    expect(await atRest(() => pulled)).toBeLessThan(1500);
    open();
    expect([await running, served.mock.calls.length]).toEqual([5000, 5000]);
  });

  it.each([
    ["arrays", (n: number) => upTo(n)],
    ["lazy items", (n: number) => upTo(n).values()],
  ])("never blocks a recursion over %s, even one flow at a time", async (_, below) => {
    const tree: any = flow<number>("tree").mapDispatch(below, () => tree);
    expect(await run(root.gather(() => [14], tree, { into: count(), concurrency: 1 }))).toBe(2 ** 14);
  });

  it("does not stall a recursion that also dispatches to a slow flow outside it", async () => {
    let indexed = 0;
    const index = node("index", async () => void indexed++);
    const tree: any = flow<number>("tree")
      .dispatch(index, { concurrency: 1 })
      .mapDispatch(
        (n) => upTo(n),
        () => tree,
      );
    expect([await run(root.gather(() => [13], tree, { into: count() })), indexed]).toEqual([2 ** 13, 2 ** 13]);
  });
});

describe("a handle", () => {
  it("is returned before any step runs, and can cancel from inside one", async () => {
    const after = vi.fn();
    const handle: any = start(root.step("cancel", () => handle.cancel()).step("after", after));
    expect(await failureOf(handle.result)).toMatchObject({ code: "CANCELLED" });
    expect([after.mock.calls, handle.stats().state]).toEqual([[], "cancelled"]);
  });

  it("ignores a cancel after the end", async () => {
    const handle = start(root, 1);
    await handle.done;
    handle.cancel();
    expect([await handle.result, await handle.done, handle.stats().state]).toEqual([1, 1, "done"]);
  });

  it("logs a failure that nobody has asked for", async () => {
    const { entries, observer } = logs();
    expect(await start(root.dispatch(boom), 1, { observer }).result).toBe(1);
    await expect.poll(() => entries).toMatchObject([{ level: "error", node: "root/boom" }]);
  });

  it("counts flows at each node, and accounts for every item", async () => {
    const item = flow<number>("item")
      .filter("odd", (n) => n % 2 === 1)
      .step("check", (n, { attempt }) => (n % 5 === 0 || (n % 3 === 0 && attempt === 1) ? fail("no") : n), {
        retry: { attempts: 2, delayMs: 0 },
      })
      .step("last", same);
    const handle = start(root.mapJoin(same, item, { onError: count() }), upTo(3000));
    await handle.done;
    expect(handle.stats().nodes).toMatchObject([
      {
        node: "root/item",
        kind: "mapJoin",
        done: 1,
        items: { read: 3000, collected: 1200, filtered: 1500, failed: 300 },
      },
      { node: "root/item/odd", done: 3000, filtered: 1500, running: 0 },
      { node: "root/item/check", done: 1200, failed: 300, retries: 700, waiting: 0 },
      { node: "root/item/last", done: 1200, failed: 0 },
    ]);
  });

  it("shows what flows wait for", async () => {
    const { opened, open } = gate();
    const handle = start(
      root.mapJoin(
        same,
        node("wait", () => opened, { concurrency: 2 }),
      ),
      upTo(5),
    );
    const atStep = () => handle.stats().nodes[1];
    await expect.poll(atStep).toMatchObject({ done: 0, running: 2, waiting: 3, waitingFor: { limit: 3 } });
    expect(structuredClone(handle.stats()).state).toBe("running");
    open();
    await handle.done;
  });
});

describe("a stream", () => {
  async function drain(results: AsyncIterable<unknown>) {
    const seen: unknown[] = [];
    try {
      for await (const result of results) seen.push(result);
    } catch (error: any) {
      seen.push(error.code);
    }
    return seen;
  }

  it("yields a result before the next input exists", async () => {
    const { opened, open } = gate();
    const inputs = async function* () {
      yield 1;
      yield await opened.then(() => 2);
    };
    const results = stream(root, inputs());
    expect(await results.next()).toEqual({ value: 1, done: false });
    open();
    expect(await drain(results)).toEqual([2]);
  });

  it("stops pulling while its reader is stalled", async () => {
    let pulled = 0;
    const inputs = function* () {
      for (;;) yield pulled++;
    };
    const results = stream(root, inputs());
    await results.next();
    expect(await atRest(() => pulled)).toBeLessThan(100);
    await results.return();
  });

  it("keeps to its concurrency", async () => {
    let [inside, peak] = [0, 0];
    const busy = node("busy", () => ((peak = Math.max(peak, ++inside)), setImmediate().then(() => inside--)));
    await drain(stream(busy, upTo(20), { concurrency: 3 }));
    expect(peak).toBe(3);
  });

  it("hands over the results before a failure, then throws it", async () => {
    const failing = root.step("check", (n) => (n === 3 ? fail("no") : n));
    expect(await drain(stream(failing, upTo(9)))).toEqual([0, 1, 2, "STEP_FAILED"]);
  });

  it("checks and converts each input", async () => {
    const parsed = flow("parsed", { input: z.string().transform(Number) });
    expect(await drain(stream(parsed, ["1", "2", 3 as any]))).toEqual([1, 2, "INVALID_INPUT"]);
  });

  it("ends only when dispatched flows have, and with their failure", async () => {
    const late = node("late", () => setImmediate().then(() => fail("no")));
    expect(await drain(stream(root.dispatch(late), [1, 2]))).toEqual([1, 2, "STEP_FAILED"]);
  });

  it("is cancelled by its signal while it waits", async () => {
    const waiting = node("wait", (_, { signal }) => aborted(signal));
    expect(await drain(stream(waiting, [1], { signal: AbortSignal.timeout(5) }))).toEqual(["CANCELLED"]);
  });

  it("can be left while its inputs are silent, within the grace period", async () => {
    const inputs = async function* () {
      yield 1;
      yield await never();
    };
    const results = stream(root, inputs(), { graceMs: 10 });
    await results.next();
    expect(await results.return()).toMatchObject({ done: true });
  });

  it("can feed another", async () => {
    const next = node("next", async (n: number) => n + 1);
    expect(await drain(stream(next, stream(next, upTo(500))))).toEqual(upTo(500, 2));
  });
});

describe("a resource", () => {
  const noted = (events: string[], name: string, open: (context: any) => unknown = () => name) =>
    resource(
      name,
      async (context) => (await open(context), events.push(`open ${name}`), name),
      () => events.push(`close ${name}`),
    );

  it("is opened anew for each run, and closed before those that it uses, after dispatched flows", async () => {
    const events: string[] = [];
    const pool = noted(events, "pool");
    const client = noted(events, "client", ({ use }) => use(pool));
    const query = node("query", async (_, { use }) => events.push(`use ${await setImmediate(use(client))}`));
    for (let runs = 0; runs < 2; runs++) await run(root.dispatch(query));
    const once = ["open pool", "open client", "use client", "close client", "close pool"];
    expect(events).toEqual([...once, ...once]);
  });

  it("is opened again by a retry if it failed to open", async () => {
    const open = vi.fn().mockRejectedValueOnce(new Error("down")).mockResolvedValue("up");
    const flaky = resource("flaky", open);
    expect(await run(root.step("use", (_, { use }) => use(flaky), { retry: { delayMs: 0 } }))).toBe("up");
  });

  it("that fails to close fails the run, and the others still close", async () => {
    const events: string[] = [];
    const [good, bad] = [noted(events, "good"), resource("bad", same, () => fail("stuck"))];
    const error = await failureOf(run(root.step("use", async (_, { use }) => void [await use(good), await use(bad)])));
    expect([error.message, events]).toEqual([expect.stringMatching(/"bad".*stuck/), ["open good", "close good"]]);
  });

  it("is closed even if it opens only after the run has ended", async () => {
    const events: string[] = [];
    const { opened, open } = gate();
    const slow = noted(events, "slow", () => opened);
    await failureOf(run(root.step("use", (_, { use }) => use(slow), { timeoutMs: 1 })));
    open();
    await expect.poll(() => events).toEqual(["open slow", "close slow"]);
  });
});

describe("an observer", () => {
  it("hears the start, each failure once with whether it is handled, and the end", async () => {
    const events: unknown[] = [];
    const observer: Observer = {
      onStart: ({ name }) => events.push(name),
      onFailure: ({ error, input, handled }) => events.push([error.node, input, handled]),
      onEnd: (error) => setImmediate().then(() => events.push(error?.node)),
    };
    const flaky = node("flaky", (_: any) => fail("no"), { retry: { delayMs: 0 } });
    const chain = root
      .mapJoin(same, (f) => f.call(flaky), { onError: toArray() })
      .step("two", () => 2)
      .call(boom);
    await failureOf(run(chain, [1], { observer }));
    expect(events).toEqual(["root", ["root/mapJoin/flaky", 1, true], ["root/boom", 2, false], "root/boom"]);
  });

  it("gets a span for each flow and attempt, under its parent", async () => {
    const spans: unknown[] = [];
    const onSpanEnd = ({ kind, node, attempt, outcome, parent }: Span) =>
      spans.push([kind, node, attempt, outcome, parent?.node].join(" ").trim());
    const child = flow("child").step("flaky", (_, { attempt }) => attempt > 1 || fail("no"), { retry: { delayMs: 0 } });
    await run(root.call(child), undefined, { observer: { onSpanEnd } });
    expect(spans).toEqual([
      "step root/child/flaky 1 failed root/child",
      "step root/child/flaky 2 done root/child",
      "flow root/child 0 done root",
      "flow root 0 done",
    ]);
  });

  it("that throws is reported once, and stops neither the run nor the next observer", async () => {
    const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
    const { entries, observer } = logs();
    const talking = root.step("talk", (n, { log }) => (log("a"), log.debug("b"), n));
    expect(await run(talking, 1, { observer: [{ onLog: () => fail("broken") }, observer] })).toBe(1);
    expect(entries.map(({ level, message }) => `${level} ${message}`)).toEqual(["info a", "debug b"]);
    expect(write.mock.calls).toEqual([[expect.stringContaining("broken")]]);
  });

  it.each(["onStart", "onFailure", "onDispatched", "onSpanStart", "onSpanEnd", "onLog"])(
    "can cancel from %s, at any call",
    async (hook) => {
      const child = flow<number>("child").step(
        "talk",
        (n, { log }) => (log("a"), n % 2 ? fail("odd") : setImmediate(n)),
        { concurrency: 1 },
      );
      const busy = root
        .dispatch(node("beside", same))
        .gather(same, child, { onError: count() })
        .loop((f) => f, { until: () => false });
      for (const at of upTo(hook === "onStart" ? 1 : 4)) {
        let calls = 0;
        const observer = { onLog() {}, [hook]: () => calls++ === at && handle.cancel() };
        const handle: any = start(busy, upTo(8), { observer, graceMs: 600_000 });
        expect(await failureOf(handle.done)).toMatchObject({ code: "CANCELLED" });
      }
    },
  );
});
