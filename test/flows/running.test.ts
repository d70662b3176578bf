import { setImmediate } from "node:timers/promises";
import { count, flow, node, resource, run, start, stream, toArray, type Observer, type Span } from "millrace";
import { afterEach, describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { aborted, atRest, fail, failureOf, gate, logs, never, same, upTo } from "./support.js";

const root = flow<any>("root");
const boom = node("boom", (_: any) => fail("boom"));

afterEach(() => void vi.restoreAllMocks());

describe("a handle", () => {
  it("is returned before any step runs, and can cancel from inside one", async () => {
    const after = vi.fn();
    const handle: any = start(root.step("cancel", () => handle.cancel()).step("after", after));
    expect(await failureOf(handle.result)).toMatchObject({ code: "CANCELLED" });
    expect([after.mock.calls, handle.stats().state]).toEqual([[], "cancelled"]);
  });

  it("ignores a cancel after the end", async () => {
    const handle = start(root, 1);
    await handle.done;
    handle.cancel();
    expect([await handle.result, await handle.done, handle.stats().state]).toEqual([1, 1, "done"]);
  });

  it("logs a failure that nobody has asked for", async () => {
    const { entries, observer } = logs();
    expect(await start(root.dispatch(boom), 1, { observer }).result).toBe(1);
    await expect.poll(() => entries).toMatchObject([{ level: "error", node: "root/boom" }]);
  });

  it("counts flows at each node, and accounts for every item", async () => {
    const item = flow<number>("item")
      .filter("odd", (n) => n % 2 === 1)
      .step("check", (n, { attempt }) => (n % 5 === 0 || (n % 3 === 0 && attempt === 1) ? fail("no") : n), {
        retry: { attempts: 2, delayMs: 0 },
      })
      .step("last", same);
    const handle = start(root.mapJoin(same, item, { onError: count() }), upTo(3000));
    await handle.done;
    expect(handle.stats().nodes).toMatchObject([
      {
        node: "root/item",
        kind: "mapJoin",
        done: 1,
        items: { read: 3000, collected: 1200, filtered: 1500, failed: 300 },
      },
      { node: "root/item/odd", done: 3000, filtered: 1500, running: 0 },
      { node: "root/item/check", done: 1200, failed: 300, retries: 700, waiting: 0 },
      { node: "root/item/last", done: 1200, failed: 0 },
    ]);
  });

  it("shows what flows wait for", async () => {
    const { opened, open } = gate();
    const handle = start(
      root.mapJoin(
        same,
        node("wait", () => opened, { concurrency: 2 }),
      ),
      upTo(5),
    );
    const atStep = () => handle.stats().nodes[1];
    await expect.poll(atStep).toMatchObject({ done: 0, running: 2, waiting: 3, waitingFor: { limit: 3 } });
    expect(structuredClone(handle.stats()).state).toBe("running");
    open();
    await handle.done;
  });
});

describe("a stream", () => {
  async function drain(results: AsyncIterable<unknown>) {
    const seen: unknown[] = [];
    try {
      for await (const result of results) seen.push(result);
    } catch (error: any) {
      seen.push(error.code);
    }
    return seen;
  }

  it("yields a result before the next input exists", async () => {
    const { opened, open } = gate();
    const inputs = async function* () {
      yield 1;
      yield await opened.then(() => 2);
    };
    const results = stream(root, inputs());
    expect(await results.next()).toEqual({ value: 1, done: false });
    open();
    expect(await drain(results)).toEqual([2]);
  });

  it("stops pulling while its reader is stalled", async () => {
    let pulled = 0;
    const inputs = function* () {
      for (;;) yield pulled++;
    };
    const results = stream(root, inputs());
    await results.next();
    expect(await atRest(() => pulled)).toBeLessThan(100);
    await results.return();
  });

  it("keeps to its concurrency", async () => {
    let [inside, peak] = [0, 0];
    const busy = node("busy", () => ((peak = Math.max(peak, ++inside)), setImmediate().then(() => inside--)));
    await drain(stream(busy, upTo(20), { concurrency: 3 }));
    expect(peak).toBe(3);
  });

  it("hands over the results before a failure, then throws it", async () => {
    const failing = root.step("check", (n) => (n === 3 ? fail("no") : n));
    expect(await drain(stream(failing, upTo(9)))).toEqual([0, 1, 2, "STEP_FAILED"]);
  });

  it("checks and converts each input", async () => {
    const parsed = flow("parsed", { input: z.string().transform(Number) });
    expect(await drain(stream(parsed, ["1", "2", 3 as any]))).toEqual([1, 2, "INVALID_INPUT"]);
  });

  it("ends only when dispatched flows have, and with their failure", async () => {
    const late = node("late", () => setImmediate().then(() => fail("no")));
    expect(await drain(stream(root.dispatch(late), [1, 2]))).toEqual([1, 2, "STEP_FAILED"]);
  });

  it("is cancelled by its signal while it waits", async () => {
    const waiting = node("wait", (_, { signal }) => aborted(signal));
    expect(await drain(stream(waiting, [1], { signal: AbortSignal.timeout(5) }))).toEqual(["CANCELLED"]);
  });

  it("can be left while its inputs are silent, within the grace period", async () => {
    const inputs = async function* () {
      yield 1;
      yield await never();
    };
    const results = stream(root, inputs(), { graceMs: 10 });
    await results.next();
    expect(await results.return()).toMatchObject({ done: true });
  });

  it("can feed another", async () => {
    const next = node("next", async (n: number) => n + 1);
    expect(await drain(stream(next, stream(next, upTo(500))))).toEqual(upTo(500, 2));
  });
});

describe("a resource", () => {
  const noted = (events: string[], name: string, open: (context: any) => unknown = () => name) =>
    resource(
      name,
      async (context) => (await open(context), events.push(`open ${name}`), name),
      () => events.push(`close ${name}`),
    );

  it("is opened anew for each run, and closed before those that it uses, after dispatched flows", async () => {
    const events: string[] = [];
    const pool = noted(events, "pool");
    const client = noted(events, "client", ({ use }) => use(pool));
    const query = node("query", async (_, { use }) => events.push(`use ${await setImmediate(use(client))}`));
    for (let runs = 0; runs < 2; runs++) await run(root.dispatch(query));
    const once = ["open pool", "open client", "use client", "close client", "close pool"];
    expect(events).toEqual([...once, ...once]);
  });

  it("is opened again by a retry if it failed to open", async () => {
    const open = vi.fn().mockRejectedValueOnce(new Error("down")).mockResolvedValue("up");
    const flaky = resource("flaky", open);
    expect(await run(root.step("use", (_, { use }) => use(flaky), { retry: { delayMs: 0 } }))).toBe("up");
  });

  it("that fails to close fails the run, and the others still close", async () => {
    const events: string[] = [];
    const [good, bad] = [noted(events, "good"), resource("bad", same, () => fail("stuck"))];
    const error = await failureOf(run(root.step("use", async (_, { use }) => void [await use(good), await use(bad)])));
    expect([error.message, events]).toEqual([expect.stringMatching(/"bad".*stuck/), ["open good", "close good"]]);
  });

  it("is closed even if it opens only after the run has ended", async () => {
    const events: string[] = [];
    const { opened, open } = gate();
    const slow = noted(events, "slow", () => opened);
    await failureOf(run(root.step("use", (_, { use }) => use(slow), { timeoutMs: 1 })));
    open();
    await expect.poll(() => events).toEqual(["open slow", "close slow"]);
  });
});

describe("an observer", () => {
  it("hears the start, each failure once with whether it is handled, and the end", async () => {
    const events: unknown[] = [];
    const observer: Observer = {
      onStart: ({ name }) => events.push(name),
      onFailure: ({ error, input, handled }) => events.push([error.node, input, handled]),
      onEnd: (error) => setImmediate().then(() => events.push(error?.node)),
    };
    const flaky = node("flaky", (_: any) => fail("no"), { retry: { delayMs: 0 } });
    const chain = root
      .mapJoin(same, (f) => f.call(flaky), { onError: toArray() })
      .step("two", () => 2)
      .call(boom);
    await failureOf(run(chain, [1], { observer }));
    expect(events).toEqual(["root", ["root/mapJoin/flaky", 1, true], ["root/boom", 2, false], "root/boom"]);
  });

  it("gets a span for each flow and attempt, under its parent", async () => {
    const spans: unknown[] = [];
    const onSpanEnd = ({ kind, node, attempt, outcome, parent }: Span) =>
      spans.push([kind, node, attempt, outcome, parent?.node].join(" ").trim());
    const child = flow("child").step("flaky", (_, { attempt }) => attempt > 1 || fail("no"), { retry: { delayMs: 0 } });
    await run(root.call(child), undefined, { observer: { onSpanEnd } });
    expect(spans).toEqual([
      "step root/child/flaky 1 failed root/child",
      "step root/child/flaky 2 done root/child",
      "flow root/child 0 done root",
      "flow root 0 done",
    ]);
  });

  it("that throws is reported once, and stops neither the run nor the next observer", async () => {
    const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
    const { entries, observer } = logs();
    const talking = root.step("talk", (n, { log }) => (log("a"), log.debug("b"), n));
    expect(await run(talking, 1, { observer: [{ onLog: () => fail("broken") }, observer] })).toBe(1);
    expect(entries.map(({ level, message }) => `${level} ${message}`)).toEqual(["info a", "debug b"]);
    expect(write.mock.calls).toEqual([[expect.stringContaining("broken")]]);
  });

  it.each(["onStart", "onFailure", "onDispatched", "onSpanStart", "onSpanEnd", "onLog"])(
    "can cancel from %s, at any call",
    async (hook) => {
      const child = flow<number>("child").step(
        "talk",
        (n, { log }) => (log("a"), n % 2 ? fail("odd") : setImmediate(n)),
        { concurrency: 1 },
      );
      const busy = root
        .dispatch(node("beside", same))
        .gather(same, child, { onError: count() })
        .loop((f) => f, { until: () => false });
      for (const at of upTo(hook === "onStart" ? 1 : 4)) {
        let calls = 0;
        const observer = { onLog() {}, [hook]: () => calls++ === at && handle.cancel() };
        const handle: any = start(busy, upTo(8), { observer, graceMs: 600_000 });
        expect(await failureOf(handle.done)).toMatchObject({ code: "CANCELLED" });
      }
    },
  );
});
