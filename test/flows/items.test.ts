import { Readable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import {
  BadItem,
  batched,
  count,
  flow,
  groupBy,
  node,
  reduce,
  run,
  Source,
  start,
  stateful,
  toArray,
  type Collector,
} from "millrace";
import { describe, expect, it, vi } from "vitest";
import { atRest, fail, failureOf, gate, never, same, upTo } from "./support.js";

const root = flow<any>("root");
const echo = node("echo", (value: any) => setImmediate(value));
const refuse = (bad: number) => node("refuse", async (n: any) => (n === bad ? fail("refused") : n));

/** Gives the batches in turn, and notes each call. A function in place of a batch is called. */
class Script extends Source<unknown, number> {
  readonly calls: string[] = [];

  constructor(private readonly batches: (unknown[] | (() => any))[]) {
    super();
  }

  fingerprint() {
    return "script";
  }

  open(next = 0) {
    this.calls.push("open");
    return {
      read: () => {
        this.calls.push("read");
        const items = this.batches[next++];
        return typeof items === "function" ? items() : items && { items, cursorAfter: () => next };
      },
      close: () => void this.calls.push("close"),
    };
  }
}

/** A collector that notes each call, and throws from the one named. */
function recorder(broken?: string, pause: () => unknown = setImmediate) {
  const calls: string[] = [];
  let busy = false;
  const call = async (name: string) => {
    calls.push(busy ? `${name} while busy` : name);
    busy = true;
    await pause();
    busy = false;
    if (name === broken) fail(name);
  };
  const collector: Collector<any, string> = {
    open: () =>
      call("open").then(() => ({
        add: (item) => call(`add ${item}`),
        finish: () => call("finish").then(() => "finished"),
        abort: () => call("abort"),
      })),
  };
  return { calls, collector };
}

describe.each(["mapJoin", "gather"] as const)("the items of %s", (method) => {
  const over = (items: () => any, child: any = echo, options?: object) =>
    root[method as "mapJoin"](items, child, options);

  it.each([
    ["a Set", () => new Set([0, 1, 2])],
    ["a typed array", () => Uint8Array.of(0, 1, 2)],
    ["an iterator", () => upTo(3).values()],
    ["a stream", () => Readable.from(upTo(3))],
    ["a web stream", () => Readable.toWeb(Readable.from(upTo(3)))],
    ["a promise of a Source", async () => new Script([[0], [], [1, 2]])],
    ["a mapped and shortened Source", () => new Script([["0", "1"], ["2", "3"], never]).map(Number).take(3)],
  ])("can be %s", async (_, items) => {
    expect(await run(over(items))).toEqual([0, 1, 2]);
  });

  it("can be undefined, null or symbols", async () => {
    const items = [undefined, null, Symbol("waiting"), false];
    expect(await run(over(() => items.values()))).toEqual(items);
  });

  it.each([["abc"], [undefined], [{ a: 1 }], [Promise.resolve(5)]])("cannot be %o", async (items) => {
    const error = await failureOf(run(over(() => items)));
    expect(error).toMatchObject({ code: "SOURCE_FAILED", message: expect.stringContaining("must be an array") });
  });

  it("are pulled only as room allows, 64 by default", async () => {
    let pulled = 0;
    const { opened, open } = gate();
    const counting = function* () {
      for (const item of upTo(200)) yield (pulled++, item);
    };
    const running = run(
      over(
        counting,
        node("wait", () => opened),
        { into: count() },
      ),
    );
    expect(await atRest(() => pulled)).toBe(64);
    open();
    expect(await running).toBe(200);
  });

  it.each([
    ["at the end", [[1]], "fulfilled"],
    ["after a child fails", [[1], [2], never], "rejected"],
    ["after a read throws", [[1], () => fail("disk")], "rejected"],
    ["after a read rejects", [[1], async () => fail("disk")], "rejected"],
  ])("close once %s", async (_, batches, status) => {
    const source = new Script(batches);
    expect(await Promise.allSettled([run(over(() => source, refuse(2)))])).toMatchObject([{ status }]);
    expect(source.calls.filter((call) => call !== "read")).toEqual(["open", "close"]);
    expect(source.calls.at(-1)).toBe("close");
  });

  it("close when they arrive after the run was cancelled", async () => {
    const { opened, open } = gate<Readable>();
    const asked = gate();
    const handle = start(over(() => (asked.open(), opened)));
    await asked.opened;
    handle.cancel();
    const readable = Readable.from(upTo(3));
    open(readable);
    await failureOf(handle.done);
    expect(readable.destroyed).toBe(true);
  });

  it("close when they cancel the run themselves", async () => {
    const closed = vi.fn();
    const handle = start(
      over(function* () {
        try {
          yield 1;
          handle.cancel();
          yield 2;
        } finally {
          closed();
        }
      }),
    );
    expect(await failureOf(handle.done)).toMatchObject({ code: "CANCELLED" });
    expect(closed).toHaveBeenCalledOnce();
  });

  it("lose no error from closing", async () => {
    const items = () => ({ [Symbol.iterator]: () => ({ next: () => ({ value: 2 }), return: () => fail("close") }) });
    const { errors } = await failureOf(run(over(items, refuse(2), { concurrency: 1 })));
    expect(errors?.map(({ code }) => code)).toEqual(["STEP_FAILED", "SOURCE_FAILED"]);
  });

  it("send a BadItem to onError, and fail without one", async () => {
    const items = () => new Script([[1, new BadItem("x,y", new Error("bad row")), 3]]);
    const error = { code: "BAD_ITEM", cause: { message: "bad row" } };
    expect(await run(over(items, echo, { onError: toArray() }))).toMatchObject({
      results: [1, 3],
      failures: [{ input: "x,y", error }],
    });
    expect(await failureOf(run(over(items)))).toMatchObject(error);
  });

  it("fail the join when they cannot be read, whatever onError says", async () => {
    const items = () => new Script([[1], () => fail("disk")]);
    expect(await failureOf(run(over(items, echo, { onError: toArray() })))).toMatchObject({ code: "SOURCE_FAILED" });
  });

  describe("go to a collector that", () => {
    const into = (collector: unknown, child: any = echo) => run(over(() => [1, 2], child, { into: collector }));

    it("is called serially", async () => {
      const { calls, collector } = recorder();
      expect(await into(collector)).toBe("finished");
      expect(calls).toEqual(["open", "add 1", "add 2", "finish"]);
    });

    it.each([
      ["open", ["open"]],
      ["add 1", ["open", "add 1", "abort"]],
      ["finish", ["open", "add 1", "add 2", "finish", "abort"]],
    ])("fails the join if %s throws", async (broken, expected) => {
      const { calls, collector } = recorder(broken);
      expect(await failureOf(into(collector))).toMatchObject({ code: "COLLECTOR_FAILED", cause: { message: broken } });
      expect(calls).toEqual(expected);
    });

    it("is aborted, after the call under way, when a child fails", async () => {
      const { calls, collector } = recorder();
      await failureOf(into(collector, refuse(2)));
      expect(calls.filter((call) => call !== "add 1")).toEqual(["open", "abort"]);
    });

    it("is aborted if the run is cancelled while it opens", async () => {
      const { opened, open } = gate();
      const { calls, collector } = recorder(undefined, () => opened);
      const handle = start(over(() => [1], echo, { into: collector }));
      await vi.waitUntil(() => calls.length > 0, { interval: 1 });
      handle.cancel();
      open();
      await failureOf(handle.done);
      expect(calls).toEqual(["open", "abort"]);
    });

    it.each(["open", "add", "finish"])("is finished or aborted exactly once if its %s cancels the run", async (at) => {
      const ends: string[] = [];
      const maybe = (name: string) => void (name === at && handle.cancel());
      const collection = {
        add: () => maybe("add"),
        finish: () => (maybe("finish"), ends.push("finish")),
        abort: () => void ends.push("abort"),
      };
      const handle = start(over(() => [1, 2], echo, { into: { open: () => (maybe("open"), collection) } }));
      expect(await failureOf(handle.done)).toMatchObject({ code: "CANCELLED" });
      expect(ends).toEqual([at === "finish" ? "finish" : "abort"]);
    });

    it("can end the join early by saying that it is closed", async () => {
      const collection = { closed: false, add: () => void (collection.closed = true), finish: () => "enough" };
      const bounded = function* () {
        yield* upTo(5000);
        fail("still pulling");
      };
      expect(await run(over(bounded, echo, { into: { open: () => collection } }))).toBe("enough");
    });
  });
});

describe("the built-in collectors", () => {
  const sum = reduce(
    () => ({ total: 0 }),
    (state, n: number) => ((state.total += n), state),
  );

  it("give their empty result for zero items", async () => {
    const into = (collector: Collector<number, unknown>) => run(root.collect(() => [], collector));
    const collectors = [toArray<number>(), count(), sum, groupBy(same<number>)];
    expect(await Promise.all(collectors.map(into))).toEqual([[], 0, { total: 0 }, new Map()]);
  });

  it("start afresh in each join", async () => {
    const sums = root.mapJoin(same<number[][]>, (f) => f.collect(same, sum));
    expect(await run(sums, [[1, 2], [4]])).toEqual([{ total: 3 }, { total: 4 }]);
  });

  it("group in the order in which keys came, into a collector for each key", async () => {
    const grouped = root.collect(
      same<number[]>,
      groupBy(
        (n) => (n % 2 ? "odd" : "even"),
        (key): Collector<number, unknown> => (key === "odd" ? sum : count()),
      ),
    );
    expect([...(await run(grouped, [2, 1, 3, 4, 6]))]).toEqual([
      ["even", 3],
      ["odd", { total: 4 }],
    ]);
  });

  it("abort every group when the join fails", async () => {
    const groups = [recorder(), recorder()];
    const into = groupBy(same<number>, (key) => groups[key].collector);
    const child = node("late", async (n: number) =>
      n < 2 ? n : (await vi.waitUntil(() => groups[1].calls.length > 1), fail("no")),
    );
    await failureOf(run(root.mapJoin(() => upTo(3), child, { into })));
    expect(groups.map(({ calls }) => calls.at(-1))).toEqual(["abort", "abort"]);
  });
});

describe("what would silently give a wrong result is refused", () => {
  const over = (child: any, options?: object) => flow("all").mapJoin(() => [1, 2], child, options);
  const failing = () => Promise.reject(new Error("no"));
  const later: any = async () => false;

  it.each([
    [
      "a missing distinctBy key",
      flow("a").gather(() => [1, 2], flow<number>("b"), { distinctBy: () => undefined }),
      /no key/,
    ],
    ["an async state", over(stateful("s", later, () => 1)), /synchronous/],
    ["an async groupBy key", over(flow("b"), { into: groupBy(later) }), /synchronous/],
    ["promises in a batch", over(batched("b", (values) => values.map(later))), /synchronous/],
    ["an async retry.when", flow("a").step("b", failing, { retry: { when: later } }), /no, and then retry.when/],
    [
      "as on a URL",
      flow("a")
        .step("url", () => new URL("http://localhost/"))
        .step("b", () => 1, { as: "c" }),
      /adds a property/,
    ],
  ])("%s", async (_, given: any, message) => {
    await expect(run(given)).rejects.toThrow(message);
  });
});

it("reports a failure that a recover declines as not handled", async () => {
  const reports: boolean[] = [];
  const declining = flow("a")
    .step("b", () => Promise.reject(new Error("no")))
    .recover("c", () => 1, { when: () => false });
  const observer = { onFailure: ({ handled }: { handled: boolean }) => void reports.push(handled) };
  await expect(run(declining, undefined, { observer })).rejects.toThrow("a/b: no");
  expect(reports).toEqual([false]);
});

it("gives a collector a context that keeps its id when spread", async () => {
  const idOf: Collector<unknown, string> = { open: (context) => ({ add() {}, finish: () => ({ ...context }).id }) };
  expect(await run(flow("a").collect(() => [], idOf))).toMatch(/^\w+-results$/);
});
