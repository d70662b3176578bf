import { existsSync } from "node:fs";
import { join } from "node:path";
import { flow, run, stream, type Context } from "millrace";
import { describe, expect, it } from "vitest";
import { crashesOf, restore, workspace } from "../journal/support.js";
import { fail, here } from "./fixtures/parts.js";
import { database, kinds, paid, stored, storedWhole, twice, whole } from "./fixtures/replace.js";
import { modes, scratchFolder } from "./modes.js";
import { failureOf, trialOf, upTo } from "./trial.js";

const module = new URL("./fixtures/replace.js", import.meta.url);
const items = [1, 2, 3];

describe.each(modes)("replace, $name", (mode) => {
  const trial = () => trialOf(mode, module);

  it("runs a fake in place, with no limiter or cache, and leaves the other steps where they were", async () => {
    const cache = join(scratchFolder(), "cache.db");
    const asked: number[] = [];
    const ask = (n: number, { attempt }: Context) => (attempt === 1 ? fail("once") : (asked.push(n), n * 10));
    const results = await (await trial()).run(paid, { items }, { cache, replace: { "paid/mapJoin/ask": ask } });
    expect(results.map(({ answer }: any) => answer)).toEqual([10, 20, 30]);
    expect(asked.sort()).toEqual(items);
    expect(results.map(({ place }: any) => place !== here)).toEqual(items.map(() => mode.offloads));
    expect(existsSync(cache)).toBe(false);
  });

  it("keeps a fake in place in a join that would travel whole", async () => {
    const results = await (await trial()).run(whole, {}, { replace: { "whole/mapJoin/ask": (n: number) => n + 1 } });
    expect(results).toEqual(upTo(2000).map((n) => 2 * n + 1));
  });

  it.each([stored, storedWhole])("gives a fake resource, and keeps nothing that was made of it (%#)", async (job) => {
    const cache = join(scratchFolder(), "cache.db");
    const replace = [[database, { get: (n: number) => -n, close: () => fail("a fake was closed") }]] as const;
    expect(await (await trial()).run(job, { items }, { cache, replace })).toEqual([-1, -2, -3]);
    await expect((await trial()).run(job, { items }, { cache })).rejects.toThrow("the real database was opened");
  });

  it("calls a fake as the function of a filter, a batched node or a stateful one is called", async () => {
    const replace = {
      "kinds/mapJoin/test": (n: number) => n !== 2,
      "kinds/mapJoin/batch": (values: number[]) => values.map((n) => n * 10),
      "kinds/mapJoin/state": (state: any, n: any) => (state.sum += n),
    };
    expect(await (await trial()).run(kinds, { items }, { replace })).toEqual([10, 40]);
  });

  it("changes one address of a node that is used twice, and only for that run", async () => {
    const go = async (more = {}) => run<any, any>(twice, 1, { ...(await mode.options(module)), ...more });
    const faked = go({ replace: { "twice/a/tag": () => "fake" } });
    expect(await Promise.all([faked, go()])).toEqual([
      { a: "fake", b: "real 1" },
      { a: "real 1", b: "real 1" },
    ]);
  });
});

describe("replace", () => {
  it.each([
    [{ "paid/ask": () => 0 }, /"?paid\/ask.*no step's address.*paid\/mapJoin\/ask/],
    [{ "paid/mapJoin": () => 0 }, /no step's address/],
    [{ "paid/mapJoin/ask": 5 }, /needs a function/],
    [[[{}, 1]], /addresses and resources/],
    [[5], /takes pairs/],
  ])("refuses %j before anything runs", async (replace, message) => {
    const error = await failureOf(run<any, any>(paid, { items }, { threads: 0, replace: replace as any }));
    expect(error).toMatchObject({ code: "INVALID_OPTION", message: expect.stringMatching(message) });
  });

  it("needs no module when the only offloaded step is a fake", async () => {
    const job = flow<number>("one").step("ask", () => fail("real"), { offload: true });
    expect(await run(job, 1, { replace: { "one/ask": () => 2 } })).toBe(2);
  });

  it("works in a stream", async () => {
    const results = [];
    const job = flow<number>("one").step("ask", () => fail("real"));
    for await (const result of stream(job, items, { replace: { "one/ask": (n: number) => -n } })) results.push(result);
    expect(results).toEqual([-1, -2, -3]);
  });

  it("resumes from every commit", async () => {
    const { folder, journal } = workspace();
    const go = () =>
      run<any, any>(
        paid,
        { items },
        { journal, threads: 0, observer: { onLog() {} }, replace: { "paid/mapJoin/ask": (n: number) => -n } },
      );
    const { crashes } = await crashesOf(folder, go);
    for (const { files } of crashes) {
      restore(folder, files);
      expect(await go()).toEqual(items.map((n) => ({ answer: -n, place: here })));
    }
  });
});
