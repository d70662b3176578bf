/** On fake timers throughout, as users test their own flows: `Date.now()` is then exact. */
import { batched, count, flow, limiter, node, run, start } from "millrace";
import { Graph } from "millrace/graph";
import { describe, expect, it, vi } from "vitest";
import { aborted, fail, failureOf, never, same, sleep, upTo, useFakeTimers, withAllTimers } from "./support.js";
import { each, finish, timed } from "./timed.js";

useFakeTimers();

const gapsOf = (starts: number[]) => starts.slice(1).map((at, n) => at - starts[n]);

describe("retry", () => {
  it("makes three attempts by default", async () => {
    const { step } = timed({ retry: {} }, 0, () => fail("no"));
    expect(await failureOf(finish(step))).toMatchObject({ code: "STEP_FAILED", attempts: 3 });
  });

  it("doubles its delay up to maxDelayMs, with jitter of up to half", async () => {
    const { step, starts } = timed({ retry: { attempts: 6, delayMs: 1000, maxDelayMs: 5000 } }, 0, () => fail("no"));
    await failureOf(finish(step));
    const ratios = gapsOf(starts).map((gap, n) => gap / [1000, 2000, 4000, 5000, 5000][n]);
    expect(ratios).toHaveLength(5);
    expect(ratios.filter((ratio) => ratio < 1 || ratio > 1.5)).toEqual([]);
    expect(new Set(ratios).size).toBeGreaterThan(1);
  });

  it("asks `when` with what was thrown, and stops when it says no", async () => {
    const when = vi.fn((_: unknown, attempt: number) => attempt < 2);
    const { step } = timed({ retry: { attempts: 9, when } }, 0, () => fail("no"));
    expect(await failureOf(finish(step))).toMatchObject({ attempts: 2 });
    expect(when.mock.calls).toEqual([1, 2].map((attempt) => [new Error("no"), attempt]));
  });

  it("loses neither error if `when` throws", async () => {
    const { step } = timed({ retry: { when: () => fail("when") } }, 0, () => fail("step"));
    const { cause } = await failureOf(finish(step));
    expect(cause).toMatchObject({ errors: [{ message: "step" }, { message: "when" }] });
  });

  it("shows a later attempt the changes of an earlier one only with share", async () => {
    const marking = (share: boolean) =>
      timed({ retry: {}, share }, 0, (marks, attempt) => (marks.push(attempt), attempt < 2 ? fail("no") : marks)).step;
    expect(await finish(marking(false), [])).toEqual([2]);
    expect(await finish(marking(true), [])).toEqual([1, 2]);
  });

  it("reads its numbers from the run's input", async () => {
    const { step } = timed({ retry: { attempts: ({ tries }) => tries } }, 0, () => fail("no"));
    expect(await failureOf(finish(step, { tries: 5 }))).toMatchObject({ attempts: 5 });
  });

  it("ends its backoff at once when cancelled", async () => {
    const { step, starts } = timed({ retry: { delayMs: 1000 } }, 0, () => fail("no"));
    const handle = start(step, 1);
    await vi.advanceTimersByTimeAsync(10);
    handle.cancel();
    expect(await failureOf(handle.done)).toMatchObject({ code: "CANCELLED" });
    expect(starts).toEqual([0]);
  });

  it("follows fake timers after more synchronous work than one turn of the event loop allows", async () => {
    const { step } = timed({ retry: {} }, 0, (total, attempt) => (attempt < 3 ? fail("no") : total));
    const busy = each(node("root", Math.sqrt), { into: count() }).step(step);
    expect(await finish(busy, upTo(1_000_000))).toBe(1_000_000);
  });
});

describe("a class instance in the input of a retried step", () => {
  class Cart {
    lines = new Map<string, number[]>([["tea", []]]);
  }
  class Client {
    calls = 0;
    async get() {
      return ++this.calls < 2 ? fail("busy") : this.calls;
    }
  }
  const add = ({ cart }: { cart: Cart }, { attempt }: { attempt: number }) => {
    const count = cart.lines.get("tea")!.push(1);
    return attempt < 2 ? new Error("busy") : count;
  };
  const thrown = (result: unknown) => (result instanceof Error ? fail(result.message) : result);
  const steps = (share: boolean) => [
    node("add", (input: { cart: Cart }, context) => thrown(add(input, context)), { retry: {}, share }),
    batched("add", (all: { cart: Cart }[], context) => all.map((each) => add(each, context)), { retry: {}, share }),
    batched("add", (all: { cart: Cart }[], context) => all.map((each) => thrown(add(each, context))), {
      retry: {},
      share,
    }),
  ];

  it.each([0, 1, 2])("is not given to a retry once it has changed, unless it is shared (%i)", async (kind) => {
    const error = await failureOf(withAllTimers(run(steps(false)[kind], { cart: new Cart() })));
    expect(error.message).toContain("busy. It is not retried, since the Cart in its input has changed");
    expect(await withAllTimers(run(steps(true)[kind], { cart: new Cart() }))).toBe(2);
  });

  it("is no obstacle if it is unchanged, or is a client", async () => {
    const get = node("get", ({ client }: { client: Client; cart: Cart; url: URL }) => client.get(), { retry: {} });
    const input = { client: new Client(), cart: new Cart(), url: new URL("https://shop.example") };
    expect(await withAllTimers(run(get, input))).toBe(2);
  });

  class Tally {
    #counts: number[] = [];
    #push() {
      return this.#counts.push(1);
    }
    add() {
      return this.#push();
    }
  }
  const cartOf = (lines: number) => Object.assign(new Cart(), { more: upTo(lines).map((n) => ({ n })) });
  const retried = (change: (input: any) => unknown, name = "try") =>
    node(name, (input, { attempt }) => (attempt === 2 && change(input), attempt < 3 ? fail("busy") : input), {
      retry: {},
    });

  it.each<[string, () => unknown, (input: any) => unknown]>([
    ["Tally", () => new Tally(), (tally) => tally.add()],
    ["Cart", () => cartOf(5000), (cart) => cart.more[4999].n++],
    ["URL", () => new URL("https://shop.example"), (url) => url.searchParams.append("page", "2")],
    ["Cart", () => Object.assign(cartOf(1), { bytes: new ArrayBuffer(8) }), (cart) => new Uint8Array(cart.bytes)[0]++],
    ["Headers", () => new Headers(), (headers) => headers.append("via", "me")],
  ])("is checked in its private fields, and far into it (%s)", async (name, make, change) => {
    const looks = retried((input) => [input.searchParams, ...(input.keys?.() ?? [])], "look");
    await withAllTimers(run(looks, make()));
    const error = await failureOf(withAllTimers(run(flow("both").step(looks).step(retried(change)), make())));
    expect(error.message).toMatch(new RegExp(`^both/try: .*${name} in its input has changed`));
  });

  it("is no obstacle if it is a large index, even to the first call that gets it", async () => {
    const step = node("late", (_, { attempt }) => sleep(1).then(() => attempt > 1 || fail("busy")), { retry: {} });
    const index = cartOf(400_000);
    expect(await withAllTimers(run(step, index))).toBe(true);
    expect(await finish(each(step), [{ index }, { index }])).toHaveLength(2);
  });

  it("is checked in its own fields, though it refers to an index that other calls get", async () => {
    const index = cartOf(5000);
    const carts = upTo(3).map(() => Object.assign(cartOf(1), { index, total: 0 }));
    const add = async (cart, { attempt }) => {
      cart.total += 10;
      await sleep(1);
      return attempt > 1 ? cart.total : fail("busy");
    };
    const refused = flow("cart")
      .step("add", add, { retry: {} })
      .recover("why", (error) => error.message.includes("has changed"));
    expect(await finish(each(refused), carts)).toEqual([true, true, true]);
  });

  it("is checked in a batch too", async () => {
    const change = (carts, { attempt }) => carts.map((cart) => (attempt > 1 ? cart : fail(`${cart.more[0].n++}`)));
    const step = batched("change", change, { retry: {} });
    expect((await failureOf(withAllTimers(run(step, cartOf(5000))))).message).toContain("has changed");
  });

  it("is no obstacle if it is a vertex of a large graph", async () => {
    const graph = Graph.from(
      upTo(100_000).map((n) => ({ id: `v${n}`, needs: [] })),
      { id: "id", needs: "needs" },
    );
    expect(
      (
        await withAllTimers(
          run(
            retried(() => {}),
            graph.vertexAt(0),
          ),
        )
      ).id,
    ).toBe("v0");
  });

  it("is not read through at every call if it is large", async () => {
    const entries = new Map(upTo(5000).map((n) => [n, n]));
    const index = Object.assign(new Cart(), { entries });
    const reads = vi.spyOn(entries, "forEach");
    const items = upTo(20).map((n) => ({ n, index }));
    expect(await finish(each(node("n", ({ n }: any) => n, { retry: {} })), items)).toEqual(upTo(20));
    expect(reads).toHaveBeenCalledOnce();
  });
});

describe("an error's retryAfterMs", () => {
  const refuseFirst = ({ refused }: any, attempt: number) =>
    refused && attempt === 1 ? fail("429", { retryAfterMs: 60_000 }) : Date.now();

  it("lengthens the backoff", async () => {
    expect(await finish(timed({ retry: { delayMs: 1 } }, 0, refuseFirst).step, { refused: true })).toBe(60_000);
  });

  it("pauses that key of the limiter and no other", async () => {
    const limit = limiter({ concurrency: 1, key: ({ host }: any) => host });
    const { step } = timed({ limit, retry: {} }, 10, refuseFirst);
    const items = [{ host: "a", refused: true }, { host: "a" }, { host: "b" }, { host: "b" }];
    const ends = await finish(each(step), items);
    expect(ends.slice(0, 2).sort()).toEqual([60_020, 60_030]);
    expect(ends.slice(2)).toEqual([10, 20]);
  });

  it("pauses the limiter of a batched node when one item carries it", async () => {
    const starts: number[] = [];
    const refusal = Object.assign(new Error("429"), { retryAfterMs: 60_000 });
    const serve = async (values: number[]) => (starts.push(Date.now()), values.map((n) => (n === 0 ? refusal : n)));
    const step = batched("serve", serve, { size: 1, limit: limiter({ concurrency: 1 }) });
    await finish(each(step, { onError: count() }), [0, 1]);
    expect(starts).toEqual([0, 60_000]);
  });
});

describe("timeoutMs", () => {
  it("fails the attempt at once, and aborts its signal", async () => {
    let signal!: AbortSignal;
    const stuck = node("stuck", (_, context) => ((signal = context.signal), never()), { timeoutMs: 500 });
    expect(await failureOf(finish(stuck))).toMatchObject({ code: "TIMEOUT", node: "stuck", attempts: 1 });
    expect([Date.now(), signal.reason.code]).toEqual([500, "TIMEOUT"]);
  });

  it("counts from when the function starts, not while it waits for a permit", async () => {
    const { step, starts } = timed({ timeoutMs: 150, concurrency: 1 }, 100);
    expect(await finish(each(step), upTo(4))).toEqual(upTo(4));
    expect(starts).toEqual([0, 100, 200, 300]);
  });

  it("gives each attempt its own time and signal", async () => {
    const slowAtFirst = node(
      "slow",
      (_, { attempt, signal }) => sleep(attempt < 3 ? 900 : 90).then(() => signal.aborted),
      {
        timeoutMs: 100,
        retry: { delayMs: 0 },
      },
    );
    expect(await finish(slowAtFirst)).toBe(false);
  });

  it("lets a late rejection go unheard", async () => {
    const { step } = timed({ timeoutMs: 10 }, 50, () => fail("late"));
    expect(
      await finish(
        flow("f")
          .step(step)
          .recover("code", ({ code }) => sleep(100, code)),
      ),
    ).toBe("TIMEOUT");
  });

  it("can be longer than a timer can", async () => {
    expect(await finish(timed({ timeoutMs: 2 ** 32 }, 1000).step, "fine")).toBe("fine");
  });
});

describe("graceMs", () => {
  it("is five seconds, after which a sibling's failure is logged", async () => {
    const onLog = vi.fn();
    const forked = flow("f").forkJoin({
      slow: node("slow", () => sleep(9000).then(() => fail("late"))),
      quick: node("quick", () => fail("first")),
    });
    const ended = failureOf(run(forked, undefined, { observer: { onLog } })).then(() => Date.now());
    expect(await withAllTimers(ended)).toBe(5000);
    expect(onLog.mock.calls).toMatchObject([[{ level: "error", message: expect.stringContaining("late") }]]);
  });

  it("is not waited out once the siblings have settled", async () => {
    const child = node("wait", (n: number, { signal }) =>
      n === 0 ? aborted(signal).then(() => sleep(7)) : fail("no"),
    );
    await failureOf(finish(each(child), [0, 1]));
    expect(Date.now()).toBe(7);
  });
});

describe("a limiter", () => {
  it("slides its window, so that a burst across a boundary is not doubled", async () => {
    const { step, starts } = timed({ limit: limiter({ rate: { count: 2, perMs: 1000 } }) });
    await finish(
      each(
        flow<number>("late")
          .step("arrive", (ms) => sleep(ms, ms))
          .step(step),
      ),
      [0, 900, 901, 902, 903],
    );
    expect(starts).toEqual([0, 900, 1000, 1900, 2000]);
  });

  it("starts no 51st call in any second, retries included", async () => {
    const limit = limiter({ rate: { count: 50, perMs: 1000 } });
    const { step, starts } = timed({ limit, retry: { delayMs: 30 } }, 7, (n, attempt) =>
      attempt <= n % 3 ? fail("no") : n,
    );
    expect(await finish(each(step), upTo(300))).toEqual(upTo(300));
    expect(starts).toHaveLength(600);
    expect(starts.filter((at, n) => starts[n + 50] - at < 1000)).toEqual([]);
    expect(starts.at(-1)).toBeLessThan(12_000);
  });

  it("keeps a rate for each key", async () => {
    const { step, starts, values } = timed({ limit: limiter({ rate: { count: 1, perMs: 100 }, key: same<string> }) });
    await finish(each(step), [..."aaab"]);
    expect(values.map((key, n) => [key, starts[n]].join(""))).toEqual(["a0", "b0", "a100", "a200"]);
  });

  it("holds up no key behind more waiting flows than a join usually admits", async () => {
    const { step, starts, values } = timed({ limit: limiter({ rate: { count: 1, perMs: 100 }, key: same<string> }) });
    await finish(each(step, { ordered: false }), [..."a".repeat(200), "b"]);
    expect(starts[values.indexOf("b")]).toBe(0);
  });

  it("lets no more than 64 into the step when many keys come free at once", async () => {
    const limit = limiter({ rate: { count: 1, perMs: 1000 }, key: (n: number) => n % 200 });
    let [inside, peak] = [0, 0];
    const slow = () => ((peak = Math.max(peak, ++inside)), sleep(100).then(() => inside--));
    await finish(each(node("call", (n: number) => (n < 200 ? n : slow()), { limit })), upTo(400));
    expect(peak).toBe(64);
  });

  it("keeps a key's rate for flows that had to wait for room in their join as well", async () => {
    const limit = limiter({ rate: { count: 1, perMs: 100 }, key: (n: number) => n % 100 });
    const { step, starts, values } = timed({ limit }, 330);
    await finish(
      each(step),
      upTo(500).sort((a, b) => (a % 100) - (b % 100)),
    );
    const gaps = upTo(100).flatMap((key) => gapsOf(starts.filter((_, n) => (values[n] as number) % 100 === key)));
    expect([gaps.length, gaps.filter((gap) => gap < 100)]).toEqual([400, []]);
  });

  it("charges a rate by cost, and lets no cheap call starve a dear one", async () => {
    const { step, values } = timed({ limit: limiter({ rate: { count: 4, perMs: 100 }, cost: same<number> }) });
    await finish(each(step), [1, 4, 1, 1]);
    expect([values, Date.now()]).toEqual([[1, 4, 1, 1], 200]);
  });

  it("holds across nodes and runs, while a step's concurrency is for one run", async () => {
    const shared = timed({ limit: limiter({ concurrency: 1 }) }, 10);
    const own = timed({ concurrency: 1 }, 10);
    await withAllTimers(Promise.all([shared, shared, own, own].map(({ step }) => run(step, 1))));
    expect([shared.starts, own.starts]).toEqual([
      [0, 10],
      [0, 0],
    ]);
  });

  it("holds none of several while it waits for one", async () => {
    const [left, right] = [limiter({ concurrency: 1 }), limiter({ concurrency: 1 })];
    const [first, both, second] = [left, [left, right], right].map((limit) => timed({ limit }, 10));
    await finish(flow("f").forkJoin({ first: first.step, both: both.step, second: second.step }));
    expect([first.starts, second.starts, both.starts]).toEqual([[0], [0], [10]]);
  });

  it("gets back the permits of a run that is cancelled or times out", async () => {
    const limit = limiter({ concurrency: 1 });
    const handle = start(each(node("hold", (_, { signal }) => aborted(signal), { limit })), upTo(5));
    await vi.advanceTimersByTimeAsync(1);
    handle.cancel();
    await failureOf(handle.done);
    await failureOf(finish(node("stuck", never, { limit, timeoutMs: 5 })));
    expect(await finish(timed({ limit }).step, "free")).toBe("free");
  });

  it("leaves no timer when a run that waits for its rate is cancelled", async () => {
    const { step, starts } = timed({ limit: limiter({ rate: { count: 1, perMs: 1000 } }) });
    const handle = start(each(step), upTo(5));
    await vi.advanceTimersByTimeAsync(1500);
    handle.cancel();
    await failureOf(handle.done);
    expect(starts).toEqual([0, 1000]);
  });

  it.each([
    ["a key that throws", { key: () => fail("no key") }],
    ["a key that is an object", { key: () => ({}) }],
    ["a cost that is not a number", { cost: () => NaN }],
    ["a negative cost", { cost: () => -1 }],
  ])("fails the flow, without calling the step, on %s", async (_, options) => {
    const { step, starts } = timed({ limit: limiter({ concurrency: 1, ...options } as any) });
    expect(await failureOf(finish(step))).toMatchObject({ node: "timed", attempts: 0 });
    expect(starts).toEqual([]);
  });
});
