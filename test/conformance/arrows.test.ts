import { describe, expect, it } from "vitest";
import * as flows from "./fixtures/arrows.js";
import { modes } from "./modes.js";
import { failureOf, trialOf, upTo } from "./trial.js";

const module = new URL("./fixtures/arrows.js", import.meta.url);
const data = () => ({ list: [1], bytes: Buffer.from([1]), map: new Map([["date", new Date(1)]]) });

describe.each(modes)("$name", (mode) => {
  const trial = () => trialOf(mode, module);
  const run = async (flow: unknown, details?: object) => (await trial()).run(flow, details);

  describe("a chain", () => {
    it("awaits promises and thenables, and keeps the value under `as`", async () => {
      expect(await run(flows.chain, { n: 3 })).toEqual({ n: 4, square: 16, half: 2 });
    });

    it("has no result if a child that it waits for has none", async () => {
      const { run, events } = await trial();
      await expect(run(flows.dropped, { n: 1 })).rejects.toMatchObject({ code: "NO_RESULT" });
      expect(events()).toEqual([]);
    });

    it("branches on a property or a function", async () => {
      const items = [{ shape: "square", side: 3 }, { shape: "line" }];
      expect(await run(flows.branches, { items })).toEqual([18, "flat"]);
    });

    it.each([
      [3, 24],
      [50, 100],
    ])("loops from %i until it is done, at least once", async (n, expected) => {
      expect(await run(flows.doubling, { n })).toBe(expected);
    });

    it("recovers in the first handler that wants the error, with the input as it was", async () => {
      const items = [{}, { error: "a" }, { error: "b" }, { error: "c" }];
      const { results, failures } = await run(flows.recovering, { items });
      expect(results).toEqual(["fine", ["recovering/item/try", { error: "a" }], { error: "b" }]);
      expect(failures).toMatchObject([{ error: { cause: { message: "c" } } }]);
    });

    it("recurses", async () => {
      expect(await run(flows.recursion, { n: 10 })).toBe(55);
    });

    it("keeps state for each key, for one run, and serves one flow at a time across await", async () => {
      for (let runs = 0; runs < 2; runs++) {
        const results = await run(flows.tallied, { items: ["a", "A", "b", "a"] });
        expect(results.sort()).toEqual(["a1", "a2", "a3", "b1"]);
      }
    });
  });

  describe("a join", () => {
    it("gives [] for zero items, and the next node runs once", async () => {
      const { run, events } = await trial();
      expect(await run(flows.empty, { items: [] })).toEqual([]);
      expect(events()).toEqual(["next"]);
    });

    it("leaves no holes where children had no result", async () => {
      const { mapped, gathered } = await run(flows.keepEvens, { items: upTo(10, 1) });
      expect(mapped).toStrictEqual([2, 4, 6, 8, 10]);
      expect(gathered.sort((a: number, b: number) => a - b)).toStrictEqual([2, 4, 6, 8, 10]);
    });

    it("keeps the order of the items when they finish in reverse", async () => {
      expect(await run(flows.backwards)).toEqual(upTo(5));
    });

    it("joins branches of unequal length once", async () => {
      const { run, events } = await trial();
      expect(await run(flows.unequal, { n: 5 })).toEqual({ short: 10, long: 8 });
      expect(events()).toEqual(["joined"]);
    });

    it("gives each of 100 interleaved flows only its own children", async () => {
      const expected = upTo(100).map((n) => ({ own: n, parts: upTo(3, n * 10) }));
      expect(await run(flows.interleaved, { items: upTo(100) })).toEqual(expected);
    });

    it("sends results to a collector, which may depend on the parent's value", async () => {
      const grouped = new Map().set(1, [1, 3]).set(0, [2]);
      expect(await run(flows.collecting, { items: [1, 2, 3], glue: ";" })).toEqual({
        counted: 3,
        joined: "2;4;6;",
        grouped,
      });
    });

    it("sends failures to onError, each with its input as it was, and carries on", async () => {
      const { results, failures } = await run(flows.tolerant, { items: upTo(4).map((n) => ({ n })) });
      expect(results).toEqual([0, 2]);
      expect(failures.map(({ input }: any) => input)).toEqual([{ n: 1 }, { n: 3 }]);
      expect(failures[0].error).toMatchObject({ code: "STEP_FAILED", node: "tolerant/check", attempts: 1 });
    });

    it("keeps a branch's changes, to bytes too, from its siblings and its parent", async () => {
      const seen = { before: data(), spoil: 2, after: data(), last: 2 };
      expect(await run(flows.forkCopies, { data: data() })).toEqual({ data: data(), seen });
    });
  });

  describe("graphJoin", () => {
    it("runs a diamond's shared vertex once, and waits for no unrelated vertex", async () => {
      const { run, events } = await trial();
      const needs = { slow: [], top: [], left: ["top"], right: ["top"], bottom: ["left", "right"] };
      const results = await run(flows.tasks, { needs });
      expect(results.get("bottom")).toBe("bottom(left(top()),right(top()))");
      expect(events().sort()).toEqual(Object.keys(needs).sort());
    });

    it("never starts the descendants of a failure, and reports them as skipped", async () => {
      const { run, events } = await trial();
      const needs = { bad: [], good: [], child: ["bad", "good"], grandchild: ["child"] };
      const { results, failures } = await run(flows.tolerantTasks, { needs });
      expect(results).toEqual(new Map([["good", "good()"]]));
      expect(failures.map(({ input, error }: any) => `${input.vertex.id} ${error.code}`)).toEqual([
        "bad STEP_FAILED",
        "child SKIPPED",
        "grandchild SKIPPED",
      ]);
      expect(events().sort()).toEqual(["bad", "good"]);
    });

    it("hands the vertex itself to an offloaded step", async () => {
      expect(Object.fromEntries(await run(flows.weights))).toEqual({ a: 2, b: 5 });
    });
  });

  describe("a dispatched flow", () => {
    const watching = () => {
      const outcomes: any[] = [];
      return { outcomes, observer: { onDispatched: (outcome: unknown) => void outcomes.push(outcome) } };
    };

    it("holds up `done` but not `result`, and its failure fails only `done`", async () => {
      const { start, note } = await trial();
      const { outcomes, observer } = watching();
      const handle = start(flows.dispatching, { items: [1, 3, 5] }, { observer });
      expect(await handle.result).toBe("early");
      expect(outcomes).toEqual([]);
      note("go");
      expect(await failureOf(handle.done)).toMatchObject({ code: "STEP_FAILED", node: "dispatching/job/refuse" });
      expect(outcomes.map(({ result, error }) => result ?? error.code).sort()).toEqual([1, 5, "STEP_FAILED"]);
    });

    it("outlives its creator's failure, and both failures are reported", async () => {
      const { start, note } = await trial();
      const { outcomes, observer } = watching();
      const handle = start(flows.dispatching, { items: [1, 3], fails: true }, { observer });
      expect(await failureOf(handle.result)).toMatchObject({ node: "dispatching/end" });
      note("go");
      const { errors } = await failureOf(handle.done);
      expect(errors?.map(({ node }) => node).sort()).toEqual(["dispatching/end", "dispatching/job/refuse"]);
      expect(outcomes).toContainEqual({ node: "dispatching/job", result: 1 });
    });

    it("and its creator see nothing of each other's changes", async () => {
      const { run } = await trial();
      const { outcomes, observer } = watching();
      expect(await run(flows.dispatchCopies, { data: data() }, { observer })).toBe(2);
      expect(outcomes.map(({ result }) => result).filter((result) => result !== 2)).toEqual([data()]);
      expect(outcomes).toHaveLength(4);
    });

    it("is waited for by its gather, which collects only its own child, once for each key", async () => {
      const { run, events } = await trial();
      const site = { a: ["b", "c", "a"], b: ["c", "missing"], c: ["a", "missing"] };
      const { results, failures } = await run(flows.crawl, { site });
      expect(results.sort()).toEqual(["a", "b", "c"]);
      expect(failures).toMatchObject([{ input: "missing", error: { node: "crawl/page/fetch" } }]);
      expect(events().sort()).toEqual(["a", "b", "c", "indexed a", "indexed b", "indexed c", "missing"]);
    });

    it("belongs to the nearest gather", async () => {
      expect(await run(flows.gathers, { items: [3, 0, 7] })).toEqual([4, 1, 8]);
    });

    it("whose async items fail is one failure for the gather's onError", async () => {
      const { results, failures } = await run(flows.brokenLinks, { items: [0, 1, 2] });
      expect(results).toEqual(expect.arrayContaining([0, 2]));
      expect(failures).toMatchObject([{ error: { cause: { message: "no links" } } }]);
    });
  });
});
