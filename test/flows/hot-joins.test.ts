/** Once its child's steps are fused, a join passes fibers straight from item to item. Nothing may show that. */
import { BadItem, count, flow, node, run, start, type Collector } from "millrace";
import { describe, expect, it } from "vitest";
import { failureOf, upTo } from "./support.js";

const HOT = 2000;

describe.each([
  ["synchronous", (n: number) => n],
  ["asynchronous", async (n: number) => n],
])("a join that has run many %s children", (_, same) => {
  /** Endless items. Past the fusing, `then` gives one of them. */
  function job(then: () => unknown, into: Collector<any, unknown> = count()) {
    const source = { pulled: 0, closed: 0 };
    function* items() {
      try {
        for (;;) yield source.pulled++ === HOT ? then() : 1;
      } finally {
        source.closed++;
      }
    }
    return { source, joined: flow("all").mapJoin(items as () => Iterable<number>, node("same", same), { into }) };
  }

  it("keeps the order when some children wait and some are filtered", async () => {
    const child = flow<number>("child")
      .filter("not sevens", (n) => n % 7 !== 0)
      .step("sometimes wait", (n) => (n % 100 === 1 ? new Promise((resolve) => setImmediate(resolve, n)) : same(n)));
    const handle = start(flow("all").mapJoin(() => upTo(5 * HOT), child));
    const kept = upTo(5 * HOT).filter((n) => n % 7 !== 0);
    expect(await handle.done).toEqual(kept);
    expect(handle.stats().nodes.map(({ done }) => done)).toEqual([1, 5 * HOT, kept.length]);
  });

  it("fails at a bad item, and pulls no more", async () => {
    const { source, joined } = job(() => new BadItem("row", new Error("malformed")));
    expect(await failureOf(run(joined))).toMatchObject({ code: "BAD_ITEM" });
    expect(source).toEqual({ pulled: HOT + 1, closed: 1 });
  });

  it("stops when its source cancels the run", async () => {
    const controller = new AbortController();
    const { source, joined } = job(() => controller.abort());
    const running = run(joined, undefined, { signal: controller.signal, graceMs: Infinity });
    expect(await failureOf(running)).toMatchObject({ code: "CANCELLED" });
    expect(source).toEqual({ pulled: HOT + 1, closed: 1 });
  });

  it("ends when its collector is closed", async () => {
    const collection = { closed: false, add() {}, finish: () => "enough" };
    const { source, joined } = job(() => (collection.closed = true), { open: () => collection });
    expect(await run(joined)).toBe("enough");
    expect(source).toEqual({ pulled: HOT + 1, closed: 1 });
  });
});
