import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, vi } from "vitest";
import * as flows from "./fixtures/limits.js";
import { modes } from "./modes.js";
import { failureOf, peakOf, trialOf, upTo } from "./trial.js";

const module = new URL("./fixtures/limits.js", import.meta.url);

describe.each(modes)("$name", (mode) => {
  const trial = () => trialOf(mode, module);

  describe("limits", () => {
    it("let three nested joins that share a limit of 1 finish", async () => {
      const { run, events } = await trial();
      expect((await run(flows.nested)).flat(2)).toEqual([1, 2, 1, 2, 1, 2, 1, 2]);
      expect(peakOf(events())).toBe(1);
    });

    it.each(["perNode", "perJoin", "perDispatch", "perGather"] as const)("reach and keep a cap %s", async (name) => {
      const { run, events } = await trial();
      await run(flows[name], { items: upTo(9), most: 3 });
      expect(peakOf(events())).toBe(3);
    });

    it("are claimed all or none, so opposite orders cannot deadlock", async () => {
      const { run, events } = await trial();
      expect(await run(flows.opposed, { items: upTo(5) })).toHaveLength(5);
      expect(peakOf(events())).toBe(1);
    });

    it("weigh calls by cost, and fail at once one that can never fit", async () => {
      const { run, events } = await trial();
      const { results, failures } = await run(flows.weighted, { items: [3, 2, 5, 4, 1, 2] });
      expect(results).toEqual([3, 2, 4, 1, 2]);
      expect(failures).toMatchObject([{ input: 5, error: { code: "LIMIT_EXCEEDED", attempts: 0 } }]);
      expect(peakOf(events())).toBe(4);
    });

    it("allow no sliding window a 51st start, retries included", async () => {
      const { run, events } = await trial();
      const perMs = 200;
      expect(await run(flows.rated, { items: upTo(80), perMs })).toEqual(upTo(80));
      const starts = events().map(Number);
      starts.sort((a, b) => a - b);
      expect(starts).toHaveLength(120);
      expect(starts.filter((at, n) => starts[n + 50] - at < perMs)).toEqual([]);
    });

    it("hold up no key for another", async () => {
      const { run, events } = await trial();
      const hosts = ["slow", "slow", "fast", "fast", "fast"];
      await run(flows.keyed, { items: hosts.map((host) => ({ host })) });
      expect(events()).toEqual(hosts.toReversed());
    });

    it("are not held in backoff", async () => {
      const { start, until } = await trial();
      const handle = start(flows.backoff, { items: [0, 1] });
      await until("1");
      handle.cancel();
      expect(await failureOf(handle.done)).toMatchObject({ code: "CANCELLED" });
    });
  });

  describe("memory", () => {
    /** The number of items pulled, once it has stopped growing. */
    async function pullsAtRest(events: () => string[], atLeast: number) {
      await vi.waitUntil(() => events().length >= atLeast, { interval: 2, timeout: 30_000 });
      for (let before = 0; ; await sleep(40)) {
        const pulls = events().length;
        if (pulls === before || pulls > 2000) return pulls;
        before = pulls;
      }
    }

    it("is bounded by a stalled collector, which stops the source", async () => {
      const { start, events, note } = await trial();
      const handle = start(flows.stalling);
      expect(await pullsAtRest(events, 4)).toBeLessThan(500);
      note("go");
      expect(await failureOf(handle.done)).toMatchObject({ code: "COLLECTOR_FAILED" });
    });

    it("is bounded behind a stuck item of an ordered join", async () => {
      const { start, events } = await trial();
      const handle = start(flows.orderedStuck);
      expect(await pullsAtRest(events, 10)).toBeLessThan(500);
      handle.cancel();
      expect(await failureOf(handle.done)).toMatchObject({ code: "CANCELLED" });
    });

    it("needs no window with ordered: false, where a stuck item holds up no other", async () => {
      expect(await (await trial()).run(flows.unorderedStuck, { items: upTo(400) })).toBe(400);
    });

    it.each([
      ["manyItems", mode.many],
      ["manyTurns", 0],
      ["manyDispatches", mode.many],
    ] as const)("needs no stack for %s, and timers still fire", async (name, expected) => {
      const { start } = await trial();
      const handle = start(flows[name], { many: mode.many });
      const partWay = () => handle.stats().nodes.some(({ done }) => done > 1 && done < mode.many - 1);
      let firedPartWay = false;
      const timer = setInterval(() => (firedPartWay ||= partWay()), 1);
      expect(await handle.done.finally(() => clearInterval(timer))).toBe(expected);
      expect(firedPartWay).toBe(true);
    });
  });

  describe("a step", () => {
    it("is retried on its input as it was, under one id", async () => {
      const { run, events } = await trial();
      expect(await run(flows.retried, { succeedsAt: 3 })).toEqual([3]);
      expect(events()).toEqual(new Array(3).fill(events()[0]));
    });

    it("fails with its last error once its attempts are used up", async () => {
      const error = await failureOf((await trial()).run(flows.retried, { succeedsAt: 4 }));
      expect(error).toMatchObject({ code: "STEP_FAILED", node: "retried/flaky", attempts: 3 });
      expect(error.cause).toMatchObject({ message: "attempt 3" });
    });

    it("that times out has one outcome, and its late result goes nowhere", async () => {
      const { run, events } = await trial();
      const { results, failures } = await run(flows.late, { items: [0, 1] });
      expect(results).toEqual(["retried"]);
      expect(failures).toMatchObject([{ input: 1, error: { code: "TIMEOUT", node: "late/item/slow", attempts: 2 } }]);
      expect(events().filter((event) => event !== "TIMEOUT")).toEqual(["retried"]);
      expect(events()).toContain("TIMEOUT");
    });

    it("is batched by position, an Error fails its flow alone, and the last part batch does not wait", async () => {
      const { run, events } = await trial();
      const { results, failures } = await run(flows.batches, { items: upTo(10) });
      expect(results).toEqual([0, 2, 4, 8, 10, 12, 14, 16, 18]);
      expect(failures).toMatchObject([{ input: 3, error: { node: "batches/lookUp", cause: new RangeError("three") } }]);
      expect(events().sort()).toEqual(["2", "4", "4"]);
    });

    it("is batched without waiting for flows that its join will not admit", async () => {
      expect(await (await trial()).run(flows.batchesOfOne, { items: [0, 1, 2] })).toEqual([0, 2, 4]);
    });

    it.each([
      ["succeeds", upTo(20), "fulfilled"],
      ["fails", [...upTo(20), -1], "rejected"],
    ])("opens a resource once a thread, and closes it when the run %s", async (_, items, status) => {
      const { run, events } = await trial();
      expect(await Promise.allSettled([run(flows.pooled, { items })])).toMatchObject([{ status }]);
      const places = new Set(events().map((event) => event.split(" ")[1]));
      expect(places.size).toBeGreaterThan(0);
      expect(events().sort()).toEqual([...places].flatMap((place) => [`open ${place}`, `close ${place}`]).sort());
    });

    it("makes room in its join while it is idle", async () => {
      const { run } = await trial();
      expect(await run(flows.idling, { items: upTo(71) }, { signal: AbortSignal.timeout(15_000) })).toEqual(upTo(71));
    });

    it("has an id of its own, a signal, a log and the run's input as it was", async () => {
      const logged: unknown[] = [];
      const observer = { onLog: (entry: unknown) => void logged.push(entry) };
      const results = await (await trial()).run(flows.contextual, { label: "given" }, { observer });
      expect(new Set(results.flatMap(({ a, b }: any) => [a.id, b.id])).size).toBe(6);
      expect(logged).toHaveLength(3);
      expect(logged).toContainEqual({
        level: "warn",
        node: "contextual/mapJoin/a/context",
        message: "seen",
        data: { n: 2 },
      });
      expect(results[0].a).toMatchObject({ attempt: 1, aborted: false, label: "given" });
    });
  });
});
