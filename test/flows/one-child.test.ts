import { flow, node, run, start } from "millrace";
import { describe, expect, it } from "vitest";
import { aborted, atRest, failureOf, same, upTo } from "./support.js";

const root = flow<any>("root");

describe("the child of a call, branch or loop", () => {
  it("has ids of its own in each item, turn and level, even if they are read after the run", async () => {
    const early: string[] = [];
    const contexts: any[] = [];
    const note = node("note", (n: number, context) => (contexts.push(context), n));
    const noteNow = node("note", (n: number, context) => (contexts.push(context), early.push(context.id), n));
    for (const step of [note, noteNow]) {
      contexts.length = 0;
      const deeper: any = flow<number>("deeper")
        .step(step)
        .step("down", (n) => n - 1)
        .call(() => depth);
      const depth: any = flow<number>("depth").branch((n) => n > 0, { true: deeper, false: flow("bottom").call(step) });
      const turn = flow<number>("turn")
        .forkJoin({ a: step })
        .step("next", ({ a }) => a + 1);
      const item = flow<number>("item")
        .call(depth)
        .loop(turn, { until: (n) => n === 3 });
      await run(root.mapJoin(() => upTo(600).map(() => 2), item));
      expect(new Set(contexts.map(({ id }) => id)).size).toBe(600 * 6);
    }
    expect(contexts.map(({ id }) => id)).toEqual(early);
  });

  it("has a new signal in each turn, and its parent's aborts with it", async () => {
    const signals: AbortSignal[] = [];
    const turn = node("turn", async (n: number, { signal }) => {
      signals.push(signal);
      if (n === 2) await aborted(signal);
      return n + 1;
    });
    const handle = start(
      root.step("first", (_, { signal }) => (signals.push(signal), 0)).loop(turn, { until: () => false }),
    );
    await atRest(() => signals.length);
    handle.cancel();
    expect((await failureOf(handle.done)).code).toBe("CANCELLED");
    expect(signals.map((signal) => signal.aborted)).toEqual([true, false, false, true]);
  });

  it("is not waited for by a cancelled run while its select has not answered", async () => {
    const handle = start(
      root.branch(() => new Promise<"a">(() => {}), { a: node("a", same) }),
      1,
      { graceMs: 60_000 },
    );
    await atRest(() => handle.stats().state);
    handle.cancel();
    expect((await failureOf(handle.done)).code).toBe("CANCELLED");
  });
});
