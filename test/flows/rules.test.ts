import { setImmediate } from "node:timers/promises";
import { count, flow, node, run, start } from "millrace";
import { describe, expect, it, vi } from "vitest";
import { aborted, atRest, fail, failureOf, gate, logs, same, upTo } from "./support.js";

const root = flow<any>("root");
const boom = node("boom", (_: any) => fail("boom"));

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
