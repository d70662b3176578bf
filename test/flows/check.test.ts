import { batched, flow, FlowError, limiter, node, run, start, stateful, type Flow } from "millrace";
import * as v from "valibot";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { fail, failureOf, same } from "./support.js";

const boom = node("boom", (_: any) => fail("boom"));
const root = flow<any>("root");
const one = () => [1];

describe("an address", () => {
  const deeper: Flow<any, any> = flow<any>("deeper").branch((n) => n === 0, {
    true: boom,
    false: (f) => f.step("less", (n) => n - 1).call(() => deeper),
  });

  it.each([
    ["root/boom", root.step(boom)],
    ["root/child/boom", root.call(flow("child").step(boom))],
    ["root/child/boom", root.mapJoin(one, flow<number>("child").step(boom))],
    ["root/named/boom", root.mapJoin(one, flow<number>("child").step(boom), { name: "named" })],
    ["root/mapJoin/boom", root.mapJoin(one, (f) => f.step(boom))],
    ["root/boom", root.mapJoin(one, boom)],
    ["root/key/boom", root.forkJoin({ key: (f) => f.step(boom) })],
    ["root/key/boom", root.branch((): "key" => "key", { key: boom })],
    ["root/child/boom", root.dispatch(flow("child").step(boom))],
    ["root/mend", root.step(boom).recover("mend", () => fail("again"))],
    ["root/child", root.mapJoin(() => fail("no items"), flow("child"))],
    ["root/deeper/true/boom", root.call(deeper)],
  ])("is %s (%#)", async (address, given) => {
    const error = await failureOf(run<any, unknown>(given, 3));
    expect(error).toBeInstanceOf(FlowError);
    expect(error.node).toBe(address);
    expect(error.message.startsWith(`${address}: `)).toBe(true);
  });

  it("may be shared by one node used twice", async () => {
    const next = node("next", (n: number) => n + 1);
    expect(await run(root.step(next).step(next), 1)).toBe(3);
  });
});

describe("building", () => {
  it("leaves the flow that a method is called on unchanged", async () => {
    const base = flow<number>("base").step("next", (n) => n + 1);
    const [doubled, negated] = [base.step("then", (n) => n * 2), base.step("then", (n) => -n)];
    expect([await run(base, 1), await run(doubled, 1), await run(negated, 1)]).toEqual([2, 4, -2]);
  });

  it("calls a child's callback once, however often the flow is run, extended or drawn", async () => {
    const callback = vi.fn((f: Flow<number, number>) => f);
    const joined = root.mapJoin(() => [1, 2], callback);
    await run(joined, 0);
    await run(joined.step("same", same), 0);
    joined.toGraph();
    expect(callback).toHaveBeenCalledOnce();
  });

  it("takes any text as a name or key, without running or inheriting from it", async () => {
    const names = ["__proto__", "constructor", '"); throw 1; ("', "a\nb"];
    const children = Object.fromEntries(names.map((name) => [name, node(name, () => name)]));
    const result = await run(
      root.forkJoin(children).step("as", () => ({ x: 1 }), { as: "__proto__" }),
      0,
    );
    expect(Object.keys(result)).toEqual(names);
    expect(Object.getPrototypeOf(result)).toBe(Object.prototype);
    const { message } = await failureOf(run(root.branch(same, { only: boom }), "toString"));
    expect(message).toMatch(/no branch named .toString.; there are only/);
  });
});

describe("a flow is refused before anything runs", () => {
  const first = vi.fn(same);
  const after: any = root.step("first", first);
  const withState = (options: object) => after.step(stateful("state", Object, same, options));
  const endless: any = flow("endless").call(() => endless);
  const fresh = (): any => flow("fresh").call(fresh);

  it.each([
    ["two steps at one address", after.step("first", () => 1), /root\/first: two different steps/],
    [
      "two inline children with one step name",
      [1, 2].reduce((f, n) => f.call((g: any) => g.step("x", () => n)), after),
      /root\/call\/x/,
    ],
    ["a misspelt step option", after.step("x", same, { timeout: 5 }), /no option "timeout".*timeoutMs/],
    ["a misspelt join option", after.mapJoin(one, boom, { concurency: 5 }), /no option "concurency"/],
    ["a misspelt retry option", after.step("x", same, { retry: { tries: 2 } }), /no option "tries"/],
    ["a number as retry", after.step("x", same, { retry: 3 }), /retry must be an object/],
    ["a concurrency of 0", after.mapJoin(one, boom, { concurrency: 0 }), /concurrency must be a whole number/],
    ["a number as text", after.step("x", same, { timeoutMs: "5" }), /Number\(\)/],
    ["a batch size of 0", after.step(batched("x", same<number[]>, { size: 0 })), /size must be/],
    ["half a rate", after.step("x", same, { limit: limiter({ rate: { count: 1 } as any }) }), /count and perMs/],
    ["a number as limit", after.step("x", same, { limit: 3 }), /limiter\(/],
    ["a step with no name", after.step(same), /name must be/],
    ["a step with no function", after.step("x"), /must be a function/],
    ["a loop with no until", after.loop(boom), /until must be a function/],
    ["items that are not a function", after.mapJoin([1], boom), /first argument of mapJoin/],
    ["a plain function as a child", after.mapJoin(one, () => 1), /node\("name", fn\)/],
    ["an offloaded stateful node", withState({ offload: true }), /stateful node cannot have offload/],
    ["a stateful node with a timeout", withState({ timeoutMs: 5 }), /cannot have timeoutMs/],
    ["a pure stateful node", withState({ pure: true }), /cannot have pure/],
    ["a cycle of dependent arrows with no way out", after.call(endless), /root\/endless/],
    ["recursion that builds a new flow each time", after.call(fresh), /same flow each time/],
    ["a schema that is none", after.call(flow("child", { input: {} as any })), /Standard Schema/],
    ["a misspelt flow option", after.call((flow as any)("child", { schema: z.number() })), /no option "schema"/],
    ["a collector that was not called", after.mapJoin(one, node("x", same), { into: 5 }), /collector/],
    ["offload as text", after.step("x", same, { offload: "true" }), /offload/],
  ])("for %s", async (_, given, message) => {
    first.mockClear();
    const error = await failureOf(run(given, 1));
    expect([error.code, error.message]).toEqual(["INVALID_FLOW", expect.stringMatching(message)]);
    expect(first).not.toHaveBeenCalled();
  });

  it("with every problem at once", async () => {
    const { errors } = await failureOf(run(after.step("a", same, { nope: 1 }).step("b").step("first", one), 1));
    expect(errors?.map(({ node }) => node).sort()).toEqual(["root/a", "root/b", "root/first"]);
  });

  it("for a wrong number that comes from the run's input", async () => {
    const error = await failureOf(run(after.step("x", same, { concurrency: same }), -1));
    expect(error).toMatchObject({ code: "INVALID_OPTION", node: "root/x" });
    expect(first).not.toHaveBeenCalled();
  });

  it.each([
    [{}, {}, "INVALID_FLOW"],
    [root, { thread: 2 }, "INVALID_OPTION"],
    [root, { threads: -1 }, "INVALID_OPTION"],
    [root, { graceMs: "1" }, "INVALID_OPTION"],
    [root, { signal: new AbortController() }, "INVALID_OPTION"],
    [root, { observer: () => {} }, "INVALID_OPTION"],
  ])("by a throw from start, and a rejection from run (%#)", async (given: any, options: any, code) => {
    expect(await failureOf(run(given, 1, options))).toMatchObject({ code });
    expect(() => start(given, 1, options)).toThrow(expect.objectContaining({ code }));
  });
});

it("lets distinct be the way out of a recursion", async () => {
  const seen: number[] = [];
  const walk: any = flow<number>("walk")
    .distinct("new", (n) => n)
    .step("next", (n) => (seen.push(n), (n + 1) % 3))
    .call(() => walk);
  expect(
    await run(
      root.mapJoin(() => [0], walk),
      1,
    ),
  ).toEqual([]);
  expect(seen).toEqual([0, 1, 2]);
});

describe.each([
  ["Zod", z.object({ user: z.object({ age: z.string().regex(/^\d+$/).transform(Number) }) })],
  ["Valibot", v.object({ user: v.object({ age: v.pipe(v.string(), v.digits(), v.transform(Number)) }) })],
  [
    "async Zod",
    z.object({
      user: z.object({
        age: z
          .string()
          .regex(/^\d+$/)
          .transform(async (age) => +age),
      }),
    }),
  ],
])("an input schema from %s", (_, input: any) => {
  const person = flow<any, any>("person", { input });
  const aged = (age: string) => ({ user: { age } });

  it("converts the input once, for steps, params and numeric options", async () => {
    const concurrency = ({ user }: any) => user.age;
    const seen = person.step("see", (value, { params }) => [value, params()], { concurrency });
    expect(await run(seen, aged("7"))).toEqual([{ user: { age: 7 } }, { user: { age: 7 } }]);
  });

  it("names the field that is wrong", async () => {
    const error = await failureOf(run(person, aged("old")));
    expect(error).toMatchObject({
      code: "INVALID_INPUT",
      node: "person",
      message: expect.stringContaining("user.age"),
    });
  });

  it("checks a child's input too, and the parent can recover", async () => {
    const parent = root.mapJoin(same, (f) => f.call(person).recover("code", ({ code }) => code));
    expect(await run(parent, [aged("1"), aged("x")])).toEqual([{ user: { age: 1 } }, "INVALID_INPUT"]);
  });
});

describe("a flow that is too large", () => {
  const step = node("same", same);

  it("is refused even if it has no children", async () => {
    let long = root;
    for (let nodes = 0; nodes <= 200_000; nodes++) long = long.step(step);
    await expect(run(long, 1)).rejects.toThrow("can have 200000 nodes");
  });

  it("for its addresses to be written out is refused with workers, and runs without", async () => {
    let deep = root.step("far", same, { offload: true });
    for (let depth = 0; depth < 10_000; depth++) deep = flow<any>("level").call(deep);
    await expect(run(deep, 1, { module: import.meta.url })).rejects.toThrow("50 million characters");
    expect(await run(deep, 1, { threads: 0 })).toBe(1);
  });
});
