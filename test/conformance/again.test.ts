import { join } from "node:path";
import { describe, expect, it } from "vitest";
import * as flows from "./fixtures/again.js";
import { modes, scratchFolder } from "./modes.js";
import { failureOf, trialOf, upTo } from "./trial.js";

const module = new URL("./fixtures/again.js", import.meta.url);

describe.each(modes)("$name", (mode) => {
  /** Runs that share a cache file and a trace, and nothing else. */
  async function series() {
    const { start, events, options } = await trialOf(mode, module);
    const shared = {
      observer: { onLog() {} },
      cache: join(scratchFolder(), "cache.db"),
      fresh: options.journal !== undefined,
    };
    const begin = (flow: unknown, details: object) => start(flow, details, shared);
    return {
      begin,
      run: (flow: unknown, details: object) => begin(flow, details).result,
      calls: () => events().sort(),
    };
  }

  describe("the cache", () => {
    it("makes equal calls once, gives each caller a copy, and keeps no failure", async () => {
      const { run, calls } = await series();
      const first = await run(flows.cached, { items: [1, 1, 2, -1, 1] });
      expect(first).toMatchObject({ results: [3, 3, 5, 3], failures: [{ input: -1 }] });
      expect((await run(flows.cached, { items: [3, 2, -1, 1] })).results).toEqual([7, 5, 3]);
      expect(calls()).toEqual(["call -1", "call -1", "call 1", "call 2", "call 3"]);
    });

    it("sends a batched node only the misses", async () => {
      const { run, calls } = await series();
      expect((await run(flows.cachedBatches, { items: [1, 2, 1, -1, 3, 4] })).results).toEqual([2, 4, 2, 6, 8]);
      expect((await run(flows.cachedBatches, { items: [5, 4, -1, 1] })).results).toEqual([10, 8, 2]);
      expect(calls()).toEqual([-1, -1, 1, 2, 3, 4, 5].map((n) => `call ${n}`));
    });

    it("counts the hits of a step whose version is derived", async () => {
      const { run, begin } = await series();
      await run(flows.derived, { items: upTo(5) });
      const second = begin(flows.derived, { items: upTo(7) });
      expect(await second.result).toEqual(upTo(7).map((n) => 3 * n));
      expect(second.stats().nodes.find(({ node }) => node.endsWith("triple"))).toMatchObject({ done: 7, cached: 5 });
    });

    it("and distinct stay in one place when their join travels", async () => {
      const { run, calls } = await series();
      // Which of several equal keys comes first is a race between workers.
      const job = async () => (await run(flows.cachedInParts, { items: upTo(900) })).sort();
      expect([await job(), await job()]).toEqual(Array(2).fill([1, 3, 5, 7, 9]));
      expect(calls()).toHaveLength(5);
    });
  });

  it("distinct remembers the keys of the flows that succeeded", async () => {
    const { run } = await series();
    expect((await run(flows.onlyNew, { items: [1, 2, 1, 3], bad: 2 })).results).toEqual([1, 3]);
    expect((await run(flows.onlyNew, { items: [1, 2, 3, 4, 4] })).results).toEqual([2, 4]);
    expect((await run(flows.onlyNew, { items: upTo(6) })).results).toEqual([0, 5]);
  });

  it("distinct remembers nothing from a join whose failure was recovered", async () => {
    const { run } = await series();
    expect(await run(flows.recoveredJoin, { items: [1, 2, 3], bad: 2 })).toBe("gave up");
    expect(await run(flows.recoveredJoin, { items: [1, 2, 3] })).toEqual([1, 2, 3]);
    expect(await run(flows.recoveredJoin, { items: [1, 2, 3] })).toEqual([]);
  });

  describe("a budget", () => {
    it("stops the run past every handler, is corrected by actual costs, and is not spent on hits", async () => {
      const { run, calls } = await series();
      expect(await failureOf(run(flows.budgeted, { items: upTo(12), total: 40 }))).toMatchObject({
        code: "BUDGET_SPENT",
      });
      expect(calls()).toHaveLength(8);
      expect((await run(flows.budgeted, { items: upTo(12), total: 22 })).results).toEqual(upTo(12));
      expect(calls()).toHaveLength(12);
    });

    it("is reserved with the others or not at all, so opposite orders cannot deadlock", async () => {
      const { run } = await series();
      expect(await run(flows.opposedBudgets, { items: upTo(10) })).toHaveLength(10);
    });
  });

  it("maxFailures stops a run beyond a count or a share", async () => {
    const { run } = await series();
    const stopped = { code: "TOO_MANY_FAILURES" };
    expect((await run(flows.fewFailures, { items: upTo(30), most: 3 })).failures).toHaveLength(3);
    expect(await failureOf(run(flows.fewFailures, { items: upTo(31), most: 3 }))).toMatchObject(stopped);
    expect(await failureOf(run(flows.smallShare, { items: upTo(200) }))).toMatchObject(stopped);
    expect((await run(flows.largeShare, { items: upTo(200) })).failures).toHaveLength(20);
  });

  describe("a breaker", () => {
    it("rides out an outage that is longer than any flow's attempts", async () => {
      const { run } = await series();
      expect(await run(flows.outage, { items: upTo(40) })).toEqual(upTo(40));
    });

    it("makes its probes with the flows that have spent the fewest attempts", async () => {
      const { run } = await series();
      expect(await run(flows.staggeredOutage, { items: upTo(4) })).toEqual(upTo(4));
    });

    it("is not held open by bad rows", async () => {
      const { run } = await series();
      const { results, failures } = await run(flows.badRows, { items: upTo(12) });
      expect([results, failures.length]).toEqual([upTo(7, 5), 5]);
    });
  });
});
