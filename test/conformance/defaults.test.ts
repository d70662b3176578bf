import { run, stateful } from "millrace";
import { describe, expect, it } from "vitest";
import * as flows from "./fixtures/defaults.js";
import { modes } from "./modes.js";
import { peakOf, trialOf, upTo } from "./trial.js";

const module = new URL("./fixtures/defaults.js", import.meta.url);

it("refuses to retry on a state that holds a class instance, unless it is shared", async () => {
  class Counter {
    total = 0;
  }
  const adding = (options = {}) =>
    stateful(
      "add",
      () => ({ counter: new Counter() }),
      ({ counter }, n: number) => (counter.total += n),
      { retry: { attempts: 2 }, ...options },
    );
  await expect(run(adding(), 10)).rejects.toThrow(/the state holds .*Counter.*share: true/);
  expect(await run(adding({ share: true }), 10)).toBe(10);
});

describe.each(modes)("$name", (mode) => {
  const trial = () => trialOf(mode, module);

  describe("nested joins with no concurrency of their own", () => {
    it.each([
      ["share 64 calls, two deep", flows.twoDeep, 64],
      ["share 64 calls, three deep", flows.threeDeep, 64],
      ["share 64 calls under a gather and a fork", flows.mixed, 64],
      ["share a larger concurrency around them", flows.wideOutside, 100],
      ["share 64 calls under a smaller one", flows.narrowOutside, 64],
    ])("%s", async (_, flow, peak) => {
      const { run, events } = await trial();
      await run(flow);
      expect(peakOf(events())).toBe(peak);
    });

    it("do not deadlock when more parents wait than there are shares", async () => {
      expect((await (await trial()).run(flows.veryDeep)).flat(4)).toHaveLength(140);
    });
  });

  it("a failed attempt at a stateful node leaves no change behind for its retry", async () => {
    const states = await (await trial()).run(flows.retried, { items: [10, 20, 30] });
    expect(states.at(-1)).toEqual({ total: 60, seen: [10, 20, 30] });
  });

  describe.each([10, 100_000])("params() with collections of %i", (length) => {
    const inputOf = () => ({ list: upTo(length), map: new Map(upTo(length).map((n) => [n, n])) });

    it.each([
      ["a plain step", flows.changesInput],
      ["a wrapped step", flows.changesInputWrapped],
    ])("stays as the input was when the flow changes that, for %s", async (_, flow) => {
      expect(await run<any, any>(flow, inputOf(), await mode.options(module))).toEqual([length - 1, length]);
    });

    it("shares nothing with the caller's input", async () => {
      const input = inputOf();
      await run<any, any>(flows.changesParams, input, await mode.options(module));
      expect([input.list.at(-1), input.map.size]).toEqual([length - 1, length]);
    });
  });

  it.each([
    ["an offloaded step", flows.spinning],
    ["a step of an offloaded join", flows.spinningWhole],
  ])("%s that awaits and then spins past its timeout times out", async (_, flow) => {
    const outcome = await (await trial()).run(flow, { items: [0, 450, 1] }, { observer: { onLog() {} } });
    expect(outcome).toMatchObject({ results: [0, 1], failures: [{ input: 450, error: { code: "TIMEOUT" } }] });
  });
});
