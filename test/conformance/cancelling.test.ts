import { stream } from "millrace";
import { describe, expect, it } from "vitest";
import * as flows from "./fixtures/cancelling.js";
import { modes } from "./modes.js";
import { failureOf, trialOf, upTo } from "./trial.js";

const module = new URL("./fixtures/cancelling.js", import.meta.url);
const patient = { graceMs: 50_000 };

describe.each(modes)("$name", (mode) => {
  const trial = () => trialOf(mode, module);

  describe("a failure", () => {
    it("aborts the signals of siblings at any depth, waits for them, and runs nothing after them", async () => {
      const { run, events } = await trial();
      const error = await failureOf(run(flows.failFast, {}, patient));
      expect(events()).toEqual(["started", "settled after CANCELLED"]);
      expect(error).toMatchObject({ code: "STEP_FAILED", node: "failFast/culprit/fail", cause: { message: "first" } });
      expect(error.errors).toBeUndefined();
    });

    it("comes as one with those that siblings raise while they settle", async () => {
      const { errors } = await failureOf((await trial()).run(flows.twoFailures, {}, patient));
      expect(errors).toMatchObject([{ cause: { message: "first" } }, { cause: { message: "second" } }]);
    });

    it("waits no longer than graceMs for a sibling that never settles", async () => {
      const error = await failureOf((await trial()).run(flows.deaf, {}, { graceMs: 20 }));
      expect(error).toMatchObject({ node: "deaf/culprit/fail" });
    });

    it.each(["failingJoin", "failingGather"] as const)("in %s stops the pulling and closes once", async (name) => {
      const { run, events } = await trial();
      expect(await failureOf(run(flows[name]))).toMatchObject({ cause: { message: "five" } });
      expect(events()).toEqual([...new Array(6).fill("pull"), "close"]);
    });

    it("does not hand its permit to a sibling that waits for it", async () => {
      const { run, events } = await trial();
      const error = await failureOf(run(flows.queued, { items: upTo(3) }));
      expect(events()).toEqual(["0"]);
      expect(error.errors).toBeUndefined();
    });
  });

  describe("cancellation", () => {
    it.each(["handle", "signal"])("by %s reaches every flow, past recover and onError", async (way) => {
      const { start, events } = await trial();
      const controller = new AbortController();
      const handle = start(flows.guarded, {}, { ...patient, signal: controller.signal });
      await expect.poll(events, { interval: 2, timeout: 30_000 }).toHaveLength(2);
      if (way === "handle") handle.cancel("enough");
      else controller.abort("enough");
      expect(await failureOf(handle.result)).toMatchObject({ code: "CANCELLED", cause: "enough" });
      expect(await failureOf(handle.done)).toMatchObject({ code: "CANCELLED", cause: "enough" });
      expect(events().slice(2)).toEqual(["settled after CANCELLED", "settled after CANCELLED"]);
    });

    it("before the start runs nothing", async () => {
      const { run, events } = await trial();
      const error = await failureOf(run(flows.guarded, {}, { signal: AbortSignal.abort() }));
      expect(error.code).toBe("CANCELLED");
      expect(events()).toEqual([]);
    });
  });

  describe("a stream", () => {
    it("yields in order, without the flows that had no result", async () => {
      const { options } = await trial();
      const results = [];
      for await (const result of stream(flows.streamed, upTo(100), options)) results.push(result);
      expect(results).toEqual(upTo(50).map((n) => n * 2));
    });

    it("pulls nothing more after a break, and closes its inputs once", async () => {
      const { options } = await trial();
      const events: string[] = [];
      async function* inputs() {
        try {
          for (let n = 0; ; n++) yield (events.push("pull"), n);
        } finally {
          events.push("close");
        }
      }
      for await (const result of stream(flows.streamed, inputs(), { ...options, concurrency: 2 })) {
        if (result === 10 && events.push("break")) break;
      }
      expect(events.slice(events.indexOf("break"))).toEqual(["break", "close"]);
      expect(events.length).toBeLessThan(500);
    });
  });

  it.each([
    ["plain", "fine"],
    ["everything", "STEP_FAILED"],
  ])("the run of %s leaves no timer, listener or thread, and the process exits", async (name, outcome) => {
    const ending = await (await trial()).runInProcess(name);
    expect(ending).toMatchObject({ outcome, left: { timers: 0, threads: 0, listeners: 0 } });
  });
});
