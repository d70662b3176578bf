import { readFileSync } from "node:fs";
import { join } from "node:path";
import { count, flow, run, Source, start } from "millrace";
import { writeJsonl } from "millrace/files";
import { Graph } from "millrace/graph";
import { describe, expect, it } from "vitest";
import { failureOf, gate, HOUR, reaches, site, stopClock, until, upTo } from "./support.js";

const same = (value: any) => value;
const approval = flow("ask").waitFor("approval");

describe("sleep, in a run", () => {
  it.each([30, () => 30, () => new Date(Date.now() + 30)])("passes its value on after %s", async (duration) => {
    const slept = flow("f")
      .step("before", () => Date.now())
      .sleep("nap", duration)
      .step("after", (before) => Date.now() - before);
    expect(await run(slept, undefined)).toBeGreaterThanOrEqual(30);
  });

  it("makes room for other items, and ends when the run is cancelled", async () => {
    let asleep = 0;
    const child = flow("child").sleep("nap", () => (asleep++, HOUR));
    const handle = start(flow("f").mapJoin(same, child), upTo(500));
    await until(() => asleep === 500);
    handle.cancel();
    expect(await failureOf(handle.done)).toMatchObject({ code: "CANCELLED" });
  });

  it("keeps its deadline across a resume", async () => {
    const { journal } = site();
    const setClock = stopClock(0);
    let asked = 0;
    const slept = flow("f").sleep("nap", () => (asked++, HOUR));
    const handle = start(slept, 7, { journal });
    await until(() => asked === 1);
    handle.cancel();
    await failureOf(handle.done);
    setClock(HOUR);
    expect([await run(slept, 7, { journal }), asked]).toEqual([7, 1]);
  });

  it.each([NaN, Infinity, "1h", new Date(NaN)])("refuses %s", async (duration) => {
    const error = await failureOf(
      run(
        flow("f").sleep("nap", () => duration as number),
        1,
      ),
    );
    expect(error).toMatchObject({ node: "f/nap", message: expect.stringContaining("finite number of milliseconds") });
  });

  it("is not joined by waitFor, which needs a service", async () => {
    expect(await failureOf(run(approval, 1))).toMatchObject({ code: "INVALID_FLOW", node: "ask/approval" });
  });
});

describe("a served flow waits on disk, across restarts,", () => {
  const calls: unknown[] = [];
  const noted = (value: any) => (calls.push(value), value);
  const ask = flow<any>("ask").step("before", noted).waitFor("approval");
  const add = flow<any>("add")
    .step("before", noted)
    .waitFor<number>("approval", { as: "more" })
    .step("sum", ({ n, more }: any) => ({ n: n + more }));
  const generate = function* (items: number[]) {
    yield* items;
  };
  const top = flow<any>("f");
  const fail = () => Promise.reject(new Error("no"));
  // prettier-ignore
  const cases: [where: string, flow: any, input: unknown, signals: number, result: unknown, calls?: number][] = [
    ["in a call", top.call(flow("inner").call(ask)), 0, 1, 1],
    ["in a call with as", top.call(ask, { as: "got" }), { a: 0 }, 1, { a: 0, got: 1 }],
    ["in a branch", top.branch(() => "b", { a: flow("a").step("x", fail), b: ask }), 0, 1, 1],
    ["in a loop", top.loop(add, { until: ({ n }: any) => n === 6 }), { n: 0 }, 3, { n: 6 }],
    ["in a recover", top.step("x", fail).recover("r", ask), 0, 1, 1],
    ["in a forkJoin", top.forkJoin({ a: ask, b: flow("b").step("x", noted), c: ask }), 0, 2, { a: 1, b: 0, c: 2 }, 3],
    ["in a mapJoin", top.mapJoin(same, ask), [7, 8, 9], 3, [1, 2, 3]],
    ["in a narrow mapJoin", top.mapJoin(same, ask, { concurrency: 2 }), upTo(5), 5, [1, 2, 3, 4, 5]],
    ["in a mapJoin of a generator", top.mapJoin(generate, ask, { concurrency: 1, into: count() }), upTo(4), 4, 4],
    ["in nested joins", top.mapJoin(same, flow<any>("row").mapJoin(same, ask)), [[0, 0], [0]], 3, [[1, 2], [3]]],
    ["in a graphJoin", top.graphJoin(() => Graph.from([1, 2], { id: same, needs: (n) => (n === 2 ? [1] : []) }), ask), 0, 2, new Map([[1, 1], [2, 2]])],
    ["in a gather", top.gather(same, ask, { concurrency: 1 }), [7, 8, 9], 3, [1, 2, 3]],
    ["in a dispatched flow", top.dispatch(ask).step("x", () => "sent"), 0, 1, "sent"],
    ["in dispatched flows", top.mapDispatch(same, ask, { concurrency: 1 }), [7, 8, 9], 3, [7, 8, 9]],
    ["after a join", top.mapJoin(same, flow("c").step("x", noted)).step("n", (all) => ({ all }), { pure: true }).waitFor("approval", { as: "ok" }), [4, 5], 1, { all: [4, 5], ok: 1 }, 2],
  ];

  describe.each([false, true])("restarting: %s", (restarts) =>
    it.each(cases)("%s", async (_, served, input, signals, result, callCount = signals) => {
      const { deploy } = site();
      calls.length = 0;
      let service = await deploy(served);
      await service.start(input, { id: "A" });
      for (let n = 1; n <= signals; n++) {
        expect((await reaches(service, "A", "waiting")).waits[0].signal).toBe("approval");
        if (restarts) service = await deploy(served);
        await service.signal("A", "approval", n);
        await until(async () => (await service.get("A"))!.state !== "running");
      }
      expect(await service.result("A")).toEqual(result);
      expect(calls).toHaveLength(callCount);
    }),
  );

  it("while a file is half written", async () => {
    const { deploy, folder } = site();
    const out = join(folder, "out.jsonl");
    const served = top.mapJoin(same, approval, { concurrency: 1, into: writeJsonl(out) });
    let service = await deploy(served);
    await service.start(upTo(4), { id: "A" });
    for (const n of upTo(4)) {
      await reaches(service, "A", "waiting");
      if (n === 2) service = await deploy(served);
      await service.signal("A", "approval", { n });
    }
    await service.result("A");
    expect(readFileSync(out, "utf8")).toBe('{"n":0}\n{"n":1}\n{"n":2}\n{"n":3}\n');
  });

  it.each([
    ["a live source", Source.live(generate(upTo(5)), { id: same, acknowledge() {} }), { timeoutMs: HOUR }],
    ["an iterable that cannot be read again", generate(upTo(5)), { timeoutMs: 50_000 }],
  ])("but not at the cost of %s", async (_, items, options) => {
    let asked = 0;
    const child = flow("c")
      .step("ask", () => asked++)
      .waitFor("approval", options);
    const service = await site().deploy(top.mapJoin(() => items, child, { concurrency: 1 }));
    await service.start(0, { id: "A" });
    for (const n of upTo(5)) {
      await until(() => asked > n);
      await service.signal("A", "approval", n);
    }
    expect(await service.result("A")).toEqual(upTo(5));
  });

  it("in a join of more sleepers than it admits", async () => {
    const service = await site().deploy(top.mapJoin(same, flow("c").sleep("nap", 20).step("x", same)));
    await service.start(upTo(3000), { id: "A" });
    expect(await service.result("A")).toEqual(upTo(3000));
  });
});

describe("a signal", () => {
  it("that comes early is kept, in order, and across a restart", async () => {
    const { deploy } = site();
    const served = flow<any>("f").waitFor("go", { as: "go" }).waitFor("x", { as: "a" }).waitFor("x", { as: "b" });
    let service = await deploy(served);
    await service.start({}, { id: "A" });
    await Promise.all([service.signal("A", "x", 1), service.signal("A", "x", new Map([[1, 2n]]))]);
    service = await deploy(served);
    await service.signal("A", "go");
    expect(await service.result("A")).toEqual({ go: undefined, a: 1, b: new Map([[1, 2n]]) });
  });

  it("queues its flow while there is no room", async () => {
    const held = gate();
    const service = await site().deploy(approval.step("x", held.step), { concurrency: 1 });
    for (const id of "AB") await service.start(0, { id }).then(() => reaches(service, id, "waiting"));
    for (const id of "AB") await service.signal(id, "approval").then(() => until(() => held.entered.length > 0));
    expect(await service.get("B")).toMatchObject({ state: "queued", waits: [] });
    held.open();
  });

  it("reaches a flow that is busy in another branch", async () => {
    const [busy, after] = [gate(), gate()];
    const service = await site().deploy(
      flow("f").forkJoin({ a: flow("a").step("x", busy.step), b: approval.step("y", after.step) }),
    );
    await service.start(0, { id: "A" });
    await until(() => busy.entered.length > 0);
    await service.signal("A", "approval", 5);
    await until(() => after.entered.length > 0);
    [busy, after].forEach(({ open }) => open());
    expect(await service.result("A")).toEqual({ a: 0, b: 5 });
  });

  it("is not lost as its flow is being put on disk", async () => {
    // The step uses up the time slice, so that what follows it is put off to a later turn.
    const slow = () => {
      for (const end = performance.now() + 3; performance.now() < end;);
    };
    const service = await site().deploy(flow("f").step("slow", slow).waitFor("approval"));
    const results = upTo(60).map(async (n) => {
      const { id } = await service.start(0);
      for (let turn = 0; turn < n % 20; turn++) await new Promise(setImmediate);
      await service.signal(id, "approval", n);
      return service.result(id);
    });
    expect(await Promise.all(results)).toEqual(upTo(60));
  });
});

describe("a deadline", () => {
  const timed = flow("f").waitFor("approval", { timeoutMs: 3 * HOUR });

  it("outlives restarts, and fails the flow with TIMEOUT, not early", async () => {
    const { deploy } = site();
    const setClock = stopClock(0);
    await (await deploy(timed)).start(0, { id: "A" });
    for (const time of [0, HOUR, 3 * HOUR - 1]) {
      setClock(time);
      const { waits } = await reaches(await deploy(timed), "A", "waiting");
      expect(waits).toEqual([{ node: "f/approval", signal: "approval", until: new Date(3 * HOUR) }]);
    }
    const service = await deploy(timed);
    setClock(3 * HOUR);
    expect(await failureOf(service.result("A"))).toMatchObject({ code: "TIMEOUT", node: "f/approval" });
    await service.retry("A");
    expect((await reaches(service, "A", "waiting")).waits[0].until).toEqual(new Date(6 * HOUR));
  });

  it("is met by a signal that came in time, however late the flow goes on", async () => {
    const { deploy } = site();
    const setClock = stopClock(0);
    const service = await deploy(timed);
    await service.start(0, { id: "A" });
    await reaches(service, "A", "waiting");
    await Promise.all([service.signal("A", "approval", "yes"), service.close()]);
    setClock(9 * HOUR);
    expect(await (await deploy(timed)).result("A")).toBe("yes");
  });

  it("that passes unseen lets no flow slip by a cancel", async () => {
    const setClock = stopClock(0);
    const shipping = gate();
    const service = await site().deploy(flow("f").sleep("nap", HOUR).step("ship", shipping.step));
    await service.start(0, { id: "A" });
    await reaches(service, "A", "sleeping");
    setClock(HOUR);
    await service.cancel("A");
    shipping.open();
    await service.close();
    expect(shipping.entered).toEqual([]);
  });

  it("does not wait for a backlog of new flows to end", async () => {
    const setClock = stopClock(0);
    const held = gate();
    const service = await site().deploy(flow<number>("f").sleep("nap", same).step("x", held.step));
    await service.start(HOUR, { id: "A" });
    await reaches(service, "A", "sleeping");
    const starts = await Promise.all(upTo(2500).map(() => service.start(0)));
    setClock(HOUR);
    held.open();
    await service.result(starts.at(-1)!.id);
    expect(held.entered.slice(0, 2000)).toContain(HOUR);
  });

  it("can come from the input, and be recovered from", async () => {
    const served = flow<any>("f")
      .waitFor("approval", { timeoutMs: ({ ms }: any) => ms })
      .recover("late", (error) => error.code);
    const service = await site().deploy(served);
    expect(await service.result((await service.start({ ms: 5 })).id)).toBe("TIMEOUT");
  });

  it("wakes each of two sleeping branches in turn", async () => {
    const setClock = stopClock(0);
    const nap = (hours: number) =>
      flow(`after ${hours}`)
        .sleep("nap", hours * HOUR)
        .step("at", () => Date.now() / HOUR);
    const service = await site().deploy(flow("f").forkJoin({ a: nap(2), b: nap(1) }));
    await service.start(0, { id: "A" });
    expect((await reaches(service, "A", "sleeping")).waits).toHaveLength(2);
    setClock(HOUR);
    await until(async () => (await service.get("A"))!.waits.length === 1);
    setClock(2 * HOUR);
    expect(await service.result("A")).toEqual({ a: 2, b: 1 });
  });
});
