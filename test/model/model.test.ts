import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { run, start } from "millrace";
import { describe, expect, it } from "vitest";
import { modes, scratchFolder, type Mode } from "../conformance/modes.js";
import { expectAgreement, predict } from "./agree.js";
import { build, nameOf, writeModule } from "./build.js";
import { cases, crowdedCases, travellingCases } from "./specs.js";
import { digest, valueOf } from "./values.js";

// For a longer search: MODEL_RUNS=20000 MODEL_SEED=7 vitest run test/model --testTimeout 0
const { MODEL_RUNS, MODEL_SEED = 1 } = process.env;
const settings = (runs: number) => ({
  numRuns: Number(MODEL_RUNS ?? runs),
  seed: Number(MODEL_SEED),
  timeout: Number(process.env.MODEL_TIMEOUT_MS ?? 20_000),
  includeErrorInReport: true,
});

const POLICIES = ["offload", "travels", "concurrency", "limit", "timeout", "flaky"];

// Inside the package, where a worker imports a module without first loading a compiler.
const here = fileURLToPath(new URL(".", import.meta.url));

/** One module has all the flows, so that workers start once. A failure is therefore not shrunk, but has its spec. */
async function expectAllToAgree(mode: Mode, chosen: typeof cases, runs: number) {
  const sample = fc.sample(chosen, settings(runs));
  const module = writeModule(
    sample.map(({ spec }) => spec),
    scratchFolder(here),
  );
  for (const [n, { spec, seed }] of sample.entries()) {
    const options = { ...(await mode.options(module)), keepThreads: true };
    const prediction = await predict(spec, seed);
    const [settled] = await Promise.allSettled([run(build(spec, { name: nameOf(n) }), valueOf(seed), options)]);
    try {
      expectAgreement(settled, prediction);
    } catch (cause) {
      throw new Error(`the model disagrees for ${JSON.stringify({ spec, seed })}`, { cause });
    }
  }
}

describe("random flows", () => {
  it.each(modes)("agree with a sequential model $name", (mode) => {
    const chosen = mode.offloads ? cases.filter(({ spec }) => /offload|travels/.test(JSON.stringify(spec))) : cases;
    return expectAllToAgree(mode, chosen, mode.modelRuns);
  });

  it.each(modes)("agree when a fan-out is crowded, $name", (mode) =>
    expectAllToAgree(mode, crowdedCases, Math.ceil(mode.modelRuns / 30)),
  );

  it.each(modes)("agree when a join travels whole, $name", (mode) => expectAllToAgree(mode, travellingCases, 8));

  it("agree while watched, end every span, and leave no flow counted as running or waiting", async () => {
    const property = fc.asyncProperty(cases, async ({ spec, seed }) => {
      const prediction = await predict(spec, seed);
      const open = new Set();
      const observer = { onSpanStart: open.add.bind(open), onSpanEnd: open.delete.bind(open) };
      const handle = start(build(spec), valueOf(seed), { threads: 0, observer });
      const [done, result] = await Promise.allSettled([handle.done, handle.result]);
      expectAgreement(done, prediction);
      expect([...open]).toEqual([]);
      expect(handle.stats().nodes.filter(({ running, waiting }) => running !== 0 || waiting !== 0)).toEqual([]);
      if (prediction.racy) return;
      expect(result.status === "fulfilled" ? result.value : undefined).toEqual(prediction.root.result);
    });
    await fc.assert(property, settings(300));
  });

  it("report the result of each flow that the run owns", async () => {
    const chosen = cases.filter(
      ({ spec }) => /dispatch/i.test(JSON.stringify(spec)) && !/gather|crawl/.test(JSON.stringify(spec)),
    );
    const property = fc.asyncProperty(chosen, async ({ spec, seed }) => {
      const { dispatched, racy } = await predict(spec, seed);
      fc.pre(!racy);
      const seen: number[] = [];
      const onDispatched = ({ error, result }: any) => seen.push(error ? -1 : digest(result));
      await Promise.allSettled([run(build(spec), valueOf(seed), { threads: 0, observer: { onDispatched } })]);
      const expected = dispatched.filter(({ nothing }) => !nothing).map((o) => (o.causes ? -1 : digest(o.result)));
      expect(seen.sort()).toEqual(expected.sort());
    });
    await fc.assert(property, settings(150));
  });

  it("give the same once their steps have been called often enough to be fused", async () => {
    const withoutPolicies = (key: string, value: unknown) => (POLICIES.includes(key) ? undefined : value);
    const small = cases.filter(
      ({ spec }) => JSON.stringify(spec).length < 400 && !/batched|tree|late/.test(JSON.stringify(spec)),
    );
    const property = fc.asyncProperty(small, async (chosen) => {
      const spec = JSON.parse(JSON.stringify(chosen.spec, withoutPolicies));
      const flow = build(spec, { delays: false });
      const settle = async (seed: number) => (await Promise.allSettled([run(flow, valueOf(seed))]))[0];
      for (let seed = 0; seed < 520; seed++) await settle(seed);
      for (let seed = 0; seed < 10; seed++) expectAgreement(await settle(seed), await predict(spec, seed));
    });
    await fc.assert(property, settings(25));
  });

  it.each(modes)("end, with no error but their own, when cancelled at any point $name", async (mode) => {
    const folder = scratchFolder(here);
    const property = fc.asyncProperty(fc.oneof(cases, crowdedCases), fc.nat(60), async ({ spec, seed }, at) => {
      let spans = 0;
      const observer = { onSpanEnd: () => spans++ === at && queueMicrotask(() => handle.cancel()), onLog() {} };
      const options = { ...(await mode.options(writeModule([spec], folder))), graceMs: 60_000, observer };
      const handle = start(build(spec, { name: nameOf(0) }), valueOf(seed), options);
      const errors = await handle.done.then(
        () => [],
        (error) => error.errors ?? [error],
      );
      expect(
        errors.filter(({ code }: any) => !["CANCELLED", "STEP_FAILED", "TIMEOUT", "NO_RESULT"].includes(code)),
      ).toEqual([]);
      expect(handle.stats().nodes.filter(({ running, waiting }) => running !== 0 || waiting !== 0)).toEqual([]);
    });
    await fc.assert(property, settings(mode.offloads ? 3 : mode.modelRuns / 5));
  });

  it("stop when cancelled from inside any call, and start no step afterwards", async () => {
    const property = fc.asyncProperty(cases, fc.nat(12), fc.boolean(), async ({ spec, seed }, at, later) => {
      const controller = new AbortController();
      const cancel = () => controller.abort();
      const late: string[] = [];
      let calls = 0;
      const onCall = (name: string) => {
        if (controller.signal.aborted) late.push(name);
        if (calls++ === at) (later ? queueMicrotask : (now: () => void) => now())(cancel);
      };
      const options = { threads: 0, signal: controller.signal, graceMs: 60_000, observer: { onLog() {} } };
      const [settled] = await Promise.allSettled([run(build(spec, { onCall }), valueOf(seed), options)]);
      expect(late).toEqual([]);
      if (calls <= at) expectAgreement(settled, await predict(spec, seed));
      else if (!later) expect(settled.status).toBe("rejected");
    });
    await fc.assert(property, settings(300));
  });
});
