import { AsyncLocalStorage } from "node:async_hooks";
import { statSync } from "node:fs";
import { join } from "node:path";
import { batched, count, flow, limiter, resource, run, serve, Source, stateful } from "millrace";
import { describe, expect, it, onTestFinished } from "vitest";
import { Database } from "../../src/durable/sqlite/driver.js";
import { modes } from "../conformance/modes.js";
import offloaded from "./fixtures/offloaded.js";
import { failureOf, gate, HOUR, reaches, site, stopClock, until, upTo } from "./support.js";

const same = (value: any) => value;
const plain = flow<any>("f").step("x", same);
const approval = flow<any>("f").waitFor("approval");
const resultOf = async (service: any, input: unknown) => service.result((await service.start(input)).id);
const codeOf = async (work: Promise<unknown>) => (await failureOf(work)).code;

it("a value too large to store fails its own flow, and the service goes on", async () => {
  const large = () => Array<string>(1100).fill("x".repeat(1e6));
  const service = await site().deploy(flow<boolean>("f").step("make", (isLarge) => (isLarge ? large() : "small")));
  expect(await codeOf(resultOf(service, true))).toBe("NOT_SERIALIZABLE");
  expect(await codeOf(service.start(large()))).toBe("NOT_SERIALIZABLE");
  expect(await resultOf(service, false)).toBe("small");
});

it.each([
  ["throws", () => JSON.parse("{"), "SOURCE_FAILED"],
  ["cannot be stored", () => ({ same }), "NOT_SERIALIZABLE"],
])("a cursor that %s fails its own flow, and the service goes on", async (_, badCursor, code) => {
  class Pages extends Source<number> {
    constructor(private readonly cursorAfter: () => unknown) {
      super();
    }
    fingerprint = () => "1";
    open() {
      const batches = [{ items: [1, 2], cursorAfter: this.cursorAfter }];
      return { read: () => batches.shift(), close() {} };
    }
  }
  const pages = flow<boolean>("f").mapJoin((isBad) => new Pages(isBad ? badCursor : () => 0), plain);
  const service = await site().deploy(pages);
  expect(await codeOf(resultOf(service, true))).toBe(code);
  expect(await resultOf(service, false)).toEqual([1, 2]);
});

describe("start", () => {
  it("starts nothing for an id that is taken, in the same turn or after a restart", async () => {
    const { deploy } = site();
    let service = await deploy(plain);
    const starts = await Promise.all([1, 2].map((n) => service.start(n, { id: "A" })));
    service = await deploy(plain);
    starts.push(await service.start(3, { id: "A" }));
    expect(starts.map(({ started }) => started)).toEqual([true, false, false]);
    expect([await service.result("A"), (await service.get("A"))!.input]).toEqual([1, 1]);
  });

  it("takes more flows than memory holds, within its concurrency, in order", async () => {
    const held = gate();
    const service = await site().deploy(flow("f").step("x", held.step), { concurrency: 3 });
    const starts = await Promise.all(upTo(3000).map((n) => service.start(n)));
    await until(() => held.entered.length > 2);
    await service.list({ limit: 0 });
    expect(held.entered).toEqual([0, 1, 2]);
    held.open();
    expect(await Promise.all(starts.map(({ id }) => service.result(id)))).toEqual(upTo(3000));
    expect(held.entered).toEqual(upTo(3000));
  });

  it("gets every flow to its wait, since waiting flows take no room", async () => {
    const service = await site().deploy(plain.waitFor("approval"), { concurrency: 2 });
    const starts = await Promise.all(upTo(300).map((n) => service.start(n)));
    for (const { id } of starts.slice(-2)) await reaches(service, id, "waiting");
    expect(await service.list({ state: "waiting" })).toHaveLength(300);
  });

  it("keeps an id as it is, and refuses one that it could not", async () => {
    const service = await site().deploy(plain);
    const ids = ["a", "A", "a ", "1", "01", "1.0", "é", "e\u0301", "😀", "'; --", "__proto__", "\n", "x".repeat(512)];
    for (const id of ids) await service.start(id, { id });
    expect(await Promise.all(ids.map((id) => service.result(id)))).toEqual(ids);
    expect((await service.list()).map(({ id }) => id)).toEqual(ids);
    for (const id of ["", "x".repeat(513), "a\0b", "\ud83d", 7, null] as string[]) {
      expect((await failureOf(service.start(0, { id }))).message).toContain("1 to 512 characters");
    }
    expect(await codeOf(service.start(0, { ID: "A" } as any))).toBe("INVALID_OPTION");
    expect(await codeOf(service.start(0, "A" as any))).toBe("INVALID_OPTION");
  });

  it("checks the input with the schema, and converts it once", async () => {
    const validate = async (n: any) =>
      typeof n === "number" ? { value: n + 1 } : { issues: [{ message: "no number" }] };
    const input = { "~standard": { version: 1, vendor: "test", validate } } as any;
    const served = flow("f", { input })
      .sleep("nap", 5)
      .step("x", (n, context) => [n, context.params()]);
    const service = await site().deploy(served);
    expect(await codeOf(service.start("1"))).toBe("INVALID_INPUT");
    expect(await resultOf(service, 1)).toEqual(await run(served, 1));
    expect(await service.list()).toHaveLength(1);
  });
});

describe("a flow fails alone", () => {
  it("when a step throws, a value cannot be stored, or a filter drops it", async () => {
    const steps: any = {
      throws: () => Promise.reject(new RangeError("no")),
      odd: () => () => {},
      drop: () => 0,
      fine: () => 1,
    };
    const { deploy } = site();
    const served = flow<any>("f")
      .step("x", (name) => steps[name]())
      .filter("some", same);
    let service = await deploy(served);
    expect(await codeOf(service.start(() => {}))).toBe("NOT_SERIALIZABLE");
    for (const id in steps) await service.start(id, { id });
    for (let restarts = 0; restarts < 2; restarts++) {
      const outcomes = await Promise.all(Object.keys(steps).map((id) => service.result(id).catch(({ code }) => code)));
      expect(outcomes).toEqual(["STEP_FAILED", "NOT_SERIALIZABLE", "NO_RESULT", 1]);
      expect((await service.get("throws"))!.error!.cause).toBeInstanceOf(RangeError);
      service = await deploy(served);
    }
  });

  it("when one of its joins passes maxFailures", async () => {
    const child = flow<number>("c").step("x", (n) => n || Promise.reject(new Error("no")));
    const service = await site().deploy(flow<number[]>("f").mapJoin(same, child, { onError: count(), maxFailures: 1 }));
    expect(await codeOf(resultOf(service, [0, 0, 0]))).toBe("TOO_MANY_FAILURES");
    expect(await resultOf(service, [0, 1])).toEqual({ results: [1], failures: 1 });
  });

  it("and is logged if nobody waits for its result", async () => {
    const logs: string[] = [];
    const service = await site().deploy(
      flow("f").step("x", () => Promise.reject(new Error("no"))),
      { observer: { onLog: ({ message }) => void logs.push(message) } },
    );
    await service.start(0, { id: "A" });
    await reaches(service, "A", "failed");
    expect(logs).toEqual(["the flow 'A' has failed: f/x: no"]);
  });

  it.each(["step", "join", "dispatch"] as const)(
    "and is retried from the %s that failed, with its id",
    async (kind) => {
      const calls: string[] = [];
      const ids = new Set<string>();
      let isMended = false;
      const child = flow<any>("child").step("flaky", (n, { id }) => {
        if (n === 1 && ids.add(id) && !isMended) throw new Error("down");
        return calls.push(`item ${n}`);
      });
      const first = flow("f").step("first", () => calls.push("first"));
      const served = {
        step: first.call(child),
        join: first.mapJoin(() => [0, 1], child),
        dispatch: first.dispatch(child),
      }[kind];
      const { deploy } = site();
      let service = await deploy(served);
      await service.start(0, { id: "A" });
      await failureOf(service.result("A"));
      await service.retry("A");
      await failureOf(service.result("A"));
      service = await deploy(served);
      isMended = true;
      await service.retry("A");
      await service.result("A");
      expect(calls).toEqual(kind === "join" ? ["first", "item 0", "item 1"] : ["first", "item 1"]);
      expect(ids.size).toBe(1);
      expect(await codeOf(service.retry("A"))).toBe("WRONG_STATE");
    },
  );
});

describe("a mistaken call is a clear error", () => {
  it("and leaves the service running", async () => {
    const service = await site().deploy(approval.waitFor("the/second"));
    await service.start(0, { id: "A" });
    for (const method of ["signal", "result", "cancel", "retry"] as const) {
      expect(await codeOf(service[method]("B", "approval"))).toBe("UNKNOWN_FLOW");
    }
    expect(await service.get("B")).toBeUndefined();
    expect(await codeOf(service.list({ after: "B" }))).toBe("UNKNOWN_FLOW");
    expect(await codeOf(service.list({ state: "open" as any }))).toBe("INVALID_OPTION");
    for (const name of ["aproval", "second", "", "f/approval", undefined] as string[]) {
      expect((await failureOf(service.signal("A", name))).message).toContain("has no waitFor named");
    }
    expect(await codeOf(service.signal("A", "approval", () => {}))).toBe("NOT_SERIALIZABLE");
    await Promise.all(upTo(1000).map((n) => service.signal("A", "the/second", n)));
    expect(await codeOf(service.signal("A", "the/second"))).toBe("LIMIT_EXCEEDED");
    await service.signal("A", "approval");
    expect(await service.result("A")).toBe(0);
    expect((await failureOf(service.signal("A", "approval"))).message).toContain("since it is done");
    expect(await codeOf(service.cancel("A"))).toBe("WRONG_STATE");
  });

  it("for what a service cannot do", async () => {
    const { journal, deploy } = site();
    const refusal = async (served: any, options = {}) => (await failureOf(deploy(served, options))).message;
    expect(await refusal(flow("f").step("x", same, { limit: limiter({ total: 5 }) }))).toContain("Use a rate");
    expect(await refusal(flow("f").distinct("x", same, { remember: true }))).toContain("Leave out remember");
    expect(await refusal(flow("f").step("x", same, { concurrency: ({ n }: any) => n }))).toMatch(
      /f\/x.*give a number/is,
    );
    expect(await refusal(plain, { fresh: true })).toContain("fresh");
    expect(await refusal(plain, { timezone: "UTC" })).toContain("every");
    expect((await failureOf(serve(plain, {} as any))).message).toContain("needs a journal");
    const service = await deploy(plain);
    expect(await codeOf(serve(plain, { journal }))).toBe("JOURNAL_LOCKED");
    await service.close();
    for (const fresh of [false, true]) expect(await codeOf(run(plain, 0, { journal, fresh }))).toBe("JOURNAL_MISMATCH");
    await run(plain, 0, { journal: `${journal}2` });
    expect(await refusal(plain, { journal: `${journal}2` })).toContain("holds a run");
  });
});

describe("cancel", () => {
  it("is final for a flow that runs, is queued, waits or has failed", async () => {
    const shipped: unknown[] = [];
    const aborted: unknown[] = [];
    const served = flow<any>("f")
      .step("work", async (id, { signal }) => {
        if (id === "failed") throw new Error("no");
        if (id === "running")
          await new Promise((resolve) => signal.addEventListener("abort", () => resolve(aborted.push(id))));
        return id;
      })
      .waitFor("approval")
      .step("ship", (id) => shipped.push(id));
    const { deploy } = site();
    let service = await deploy(served, { concurrency: 1 });
    const ids = ["failed", "waiting", "running", "queued"] as const;
    for (const id of ids) await service.start(id, { id }).then(() => id === "queued" || reaches(service, id, id));
    for (const id of ids.slice(2)) await service.signal(id, "approval", id);
    const results = ids.slice(1).map((id) => codeOf(service.result(id)));
    for (const id of [...ids.toReversed(), "queued"]) await service.cancel(id);
    expect(await Promise.all(results)).toEqual(["CANCELLED", "CANCELLED", "CANCELLED"]);
    service = await deploy(served, { concurrency: 1 });
    for (const id of ids) {
      const calls = [service.result(id), service.retry(id), service.signal(id, "approval")];
      expect(await Promise.all(calls.map(codeOf))).toEqual(["CANCELLED", "WRONG_STATE", "WRONG_STATE"]);
    }
    await service.start("other", { id: "other" });
    await service.signal("other", "approval", "other");
    await service.result("other");
    expect([shipped, aborted]).toEqual([["other"], ["running"]]);
  });
});

describe("nothing of one flow reaches another", () => {
  it("through params, ids, async context or a resource", async () => {
    const request = new AsyncLocalStorage<string>();
    const shared = resource("shared", (context) => [context.params(), request.getStore()]);
    const look = async (_: unknown, context: any) => [
      context.params(),
      request.getStore(),
      await context.use(shared),
      context.id,
    ];
    const served = flow("f").step("a", look, { as: "a" }).waitFor("go", { as: "go" }).step("b", look, { as: "b" });
    const service = await request.run("boot", () => site().deploy(served));
    const results = await Promise.all(
      ["A", "B"].map((id) =>
        request.run(id, async () => {
          await service.start({ id }, { id });
          await service.signal(id, "go");
          return [await service.result(id), request.getStore()];
        }),
      ),
    );
    request.disable();
    const seen = (id: string) => [{ id }, undefined, [undefined, undefined], expect.any(String)];
    expect(results).toEqual(["A", "B"].map((id) => [{ id, a: seen(id), b: seen(id) }, id]));
    expect(new Set(results.flatMap(([{ a, b }]) => [a[3], b[3]])).size).toBe(4);
  });

  it("through a batch, which outlives a cancelled member", async () => {
    const held = gate();
    const each = batched(
      "each",
      async (values: number[], context) => (
        await held.step(values),
        values.map((n) => (n === 2 ? new Error("bad") : [n, context.params()]))
      ),
      { size: 4, waitMs: HOUR },
    );
    const service = await site().deploy(flow<number>("f").step(each));
    await Promise.all(upTo(4).map((n) => service.start(n, { id: `${n}` })));
    await until(() => held.entered.length > 0);
    await service.cancel("0");
    held.open();
    const outcomes = await Promise.all(upTo(4).map((n) => service.result(`${n}`).catch(({ code }) => code)));
    expect(outcomes).toEqual(["CANCELLED", [1, undefined], "STEP_FAILED", [3, undefined]]);
    expect(held.entered).toEqual([upTo(4)]);
    expect(await resultOf(service, 9)).toEqual([9, undefined]);
  });

  it("through the cache, when a step reads its params", async () => {
    const { deploy, folder } = site();
    const served = flow<any>("f")
      .step("same for all", () => 1)
      .step("greet", (_, context) => `${context.params<any>().user} ${Math.random()}`, { cache: { version: "1" } });
    const service = await deploy(served, { cache: join(folder, "cache.db") });
    const [ann, bob] = await Promise.all(["ann", "bob"].map((user) => resultOf(service, { user })));
    expect([ann, bob]).toEqual([expect.stringMatching(/^ann/), expect.stringMatching(/^bob/)]);
    expect(await resultOf(service, { user: "ann", other: 1 })).toBe(ann);
  });

  it("but a stateful node and distinct are shared, and outlive a restart", async () => {
    const { deploy } = site();
    const counter = stateful(
      "count",
      () => ({ n: 0 }),
      (state) => ++state.n,
    );
    const served = flow<any>("f").distinct("once", same).step(counter);
    expect(await resultOf(await deploy(served), "a")).toBe(1);
    const service = await deploy(served);
    expect([await resultOf(service, "b"), await codeOf(resultOf(service, "a"))]).toEqual([2, "NO_RESULT"]);
  });

  it.each(modes.filter(({ name }) => /^on /.test(name)))("$name", async (mode) => {
    const options = await mode.options(new URL("fixtures/offloaded.js", import.meta.url));
    const service = await site().deploy(offloaded, options);
    const results = upTo(20).map(async (n) => {
      const { id } = await service.start({ n });
      await service.signal(id, "go");
      const { first, second, third } = await service.result(id);
      const elsewhere = { params: { n }, at: expect.not.stringMatching(`^${process.pid} 0$`) };
      expect([first, ...second, ...third]).toEqual(upTo(5).map(() => elsewhere));
    });
    await Promise.all(results);
  });
});

describe("close", () => {
  it("lets running steps finish, starts no more, and leaves the rest to the next service", async () => {
    const [first, second] = [gate(), gate()];
    let closes = 0;
    const shared = resource(
      "shared",
      () => 1,
      () => closes++,
    );
    const served = flow("f")
      .step(
        "first",
        async (n, context) => (await context.use(shared), await first.step(n), context.signal.throwIfAborted(), n),
      )
      .step("second", second.step);
    const { deploy } = site();
    const service = await deploy(served, { concurrency: 2 });
    for (const n of upTo(3)) await service.start(n, { id: `${n}` });
    await until(() => first.entered.length === 2);
    const [waiting, closing] = [failureOf(service.result("0")), service.close()];
    expect((await failureOf(service.start(9))).message).toContain("has been closed");
    [first, second].forEach(({ open }) => open());
    await closing;
    expect([first.entered, second.entered, closes, (await waiting).code]).toEqual([[0, 1], [], 1, "CANCELLED"]);
    const next = await deploy(served);
    expect(await Promise.all(upTo(3).map((n) => next.result(`${n}`)))).toEqual(upTo(3));
    expect(first.entered).toEqual(upTo(3));
  });

  it("does not wait for a retry's delay, and the signal option waits for no step", async () => {
    const { deploy } = site();
    let calls = 0;
    const failing = flow("f").step("x", () => Promise.reject(new Error(`${++calls}`)), {
      retry: { attempts: 2, delayMs: HOUR },
    });
    await (await deploy(failing)).start(0);
    await until(() => calls === 1);
    const [held, stop] = [gate(), new AbortController()];
    const service = await deploy(flow("f").step("x", held.step), { signal: stop.signal, graceMs: 1 });
    await service.start(1, { id: "B" });
    await until(() => held.entered.includes(1));
    stop.abort();
    expect(await codeOf(service.closed)).toBe("CANCELLED");
    expect(await (await deploy(plain)).result("B")).toBe(1);
  });
});

describe("ended flows", () => {
  it("are listed a page at a time until keepMs, and then their ids are free", async () => {
    const setClock = stopClock(0);
    const service = await site().deploy(approval, { keepMs: HOUR });
    for (const id of "abcde") await service.start(0, { id });
    for (const id of "abd") await service.signal(id, "approval").then(() => service.result(id));
    const ids = async (page?: object) => (await service.list(page)).map(({ id }) => id).join("");
    expect([await ids({ state: "done", limit: 2 }), await ids({ state: "done", after: "b" })]).toEqual(["ab", "d"]);
    setClock(HOUR);
    await until(async () => (await ids()) === "ce");
    expect(await service.start(0, { id: "a" })).toEqual({ id: "a", started: true });
  });

  it("leave nothing behind, however they ended, so the file stops growing", async () => {
    const { deploy, journal } = site();
    const text = "x".repeat(2000);
    const child = flow<any>("child")
      .waitFor("go")
      .step("end", (how) => (how === "fail" ? Promise.reject(new Error("no")) : text));
    const served = flow("f").mapJoin(() => [text, text], child, { concurrency: 1 });
    const sizes = [];
    while (sizes.length < 6) {
      const service = await deploy(served, { keepMs: 0 });
      await Promise.all(
        upTo(150).map(async (n) => {
          const { id } = await service.start(text);
          const ended = service.result(id).catch(() => {});
          await service.signal(id, "go", text);
          if (n % 3 === 0) return service.cancel(id);
          await Promise.all([
            service.signal(id, "go", n % 3 === 1 ? "fail" : ""),
            service.signal(id, "go", text),
            ended,
          ]);
        }),
      );
      await until(async () => (await service.list()).length === 0);
      await service.close();
      sizes.push(statSync(journal).size);
    }
    expect(sizes.at(-1)! - sizes[1]).toBeLessThan(20_000);
  });
});

describe("retry, after a batched call has failed", () => {
  async function failedBatch(failures: number) {
    const calls: [string, number[]][] = [];
    const send = (values: number[], { id }: { id: string }) => {
      if (calls.push([id, values]) <= failures) throw new Error("timed out");
      return values.map((n) => n * 10);
    };
    const served = flow<number>("f").step(batched("send", send, { size: 3, waitMs: HOUR }));
    const { deploy, journal } = site();
    const service = await deploy(served);
    await Promise.all(upTo(3).map((n) => service.start(n, { id: `${n}` })));
    await Promise.all(upTo(3).map((n) => reaches(service, `${n}`, "failed")));
    return { service, calls, journal, restart: () => deploy(served) };
  }
  const retried = (service: any, id: string) => service.retry(id).then(() => service.result(id));

  it("sends the same values under the same id, however the members are retried", async () => {
    const { service, calls, restart } = await failedBatch(2);
    expect(await codeOf(retried(service, "1"))).toBe("STEP_FAILED");
    expect(await retried(service, "1")).toBe(10);
    expect(await retried(service, "0")).toBe(0);
    expect(await retried(await restart(), "2")).toBe(20);
    expect(calls).toEqual(Array(4).fill([calls[0][0], upTo(3)]));
  });

  it("keeps the values no longer than a day after the flows", async () => {
    const setClock = stopClock(0);
    const { journal, restart } = await failedBatch(1);
    const keepsValuesAt = async (day: number) => {
      setClock(day * 24 * HOUR);
      await (await restart()).close();
      const db = new Database(journal);
      onTestFinished(() => db.close());
      return db.column<Uint8Array>("SELECT value FROM states WHERE site = -6").length > 0;
    };
    expect(await keepsValuesAt(7)).toBe(true);
    await keepsValuesAt(9);
    // The deletion is first logged, and reaches the table at the next start.
    expect(await keepsValuesAt(9)).toBe(false);
  });
});
