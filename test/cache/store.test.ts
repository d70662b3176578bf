import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { MISS, openCache, type CachedStep } from "../../src/durable/cache/index.js";
import { Database } from "../../src/durable/sqlite/driver.js";
import { launch, millrace, scratch } from "../cli/support.js";
import { buildCache } from "./support.js";

const OPEN = `import { MISS, openCache } from "${await buildCache()}";
  const cache = await openCache("cache.db");
  const step = await cache.step({ name: "s", address: "f/s", fn() {}, options: { version: 1 }, notify() {} });`;

async function open(file: string, given: Partial<CachedStep> = {}) {
  const cache = await openCache(file);
  onTestFinished(() => {
    try {
      cache.close();
    } catch {
      // The test has broken it.
    }
  });
  const notify = vi.fn();
  const defaults = { name: "s", address: "f/s", fn() {}, options: { version: 1 }, params: undefined, notify };
  const step = await cache.step({ ...defaults, ...given });
  const get = (input: unknown) => step.get(step.keyOf(input));
  const set = (input: unknown, result: unknown) => step.set(step.keyOf(input), result);
  return { cache, step, notify, get, set };
}

const newFile = () => join(scratch(), "cache.db");
const upTo = (count: number, from = 0) => Array.from({ length: count }, (_, n) => from + n);
const failure = (message: RegExp, code = "CACHE_FAILED") =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });
const script = (folder: string, text: string, ...args: string[]) =>
  launch(folder, process.execPath, ["--input-type=module", "-e", `${OPEN}\n${text}`, ...args]).ended;

async function fill(file: string, inputs: number[], given?: Partial<CachedStep>) {
  const { cache, set } = await open(file, given);
  for (const n of inputs) set(n, `result ${n}`);
  cache.close();
}

test("keys ignore the order of properties, and nothing else", async () => {
  const { step } = await open(newFile());
  const cycle = (): object => {
    const value = { list: [] as unknown[] };
    value.list.push(value);
    return value;
  };
  expect(step.keyOf([new Map([[1, { a: 1, b: cycle() }]])])).toBe(step.keyOf([new Map([[1, { b: cycle(), a: 1 }]])]));
  // prettier-ignore
  const distinct = [0, -0, 0n, "0", "", NaN, null, undefined, false, "F", [], {}, Object.create(null), [undefined], new Array(1),
    { a: undefined }, ["a", "b"], ["ab"], [["a"], "b"], [1, 2], [12], "\ud800", "\ud801", "\ufffd", new Date(0), /0/, /0/g,
    new Set(), new Map(), Buffer.of(0), Uint8Array.of(0), Int8Array.of(0), new Error("0"), cycle(), 0.5, 2 ** 32,
    "\xff", "\u0100", "\0", ...["\ud800", "\ud801", "é", "e"].flatMap((end) => [40, 70_000].map((n) => "x".repeat(n) + end))];
  expect(new Set(distinct.map((value) => step.keyOf(value))).size).toBe(distinct.length);
  expect(() => step.keyOf({ a: [() => {}] })).toThrow(failure(/^input\.a\[0\] is a function/, "NOT_SERIALIZABLE"));
  expect(() => step.keyOf({ [Symbol("s")]: 1 })).toThrow(failure(/Symbol\(s\)/, "NOT_SERIALIZABLE"));
});

test("where flows have their own params, the members that a step reads are in its keys", async () => {
  const { step } = await open(newFile(), { fn: (_: unknown, context: any) => context.params().model });
  expect(step.readsParams).toBe(true);
  expect(step.keyOf(1, { model: "a", other: 1 })).toBe(step.keyOf(1, { model: "a", other: 2 }));
  expect(step.keyOf(1, { model: "a" })).not.toBe(step.keyOf(1, { model: "b" }));
});

test("it behaves as a map of copies through any writes, flushes and reopenings", async () => {
  const value = fc.oneof(
    fc.anything({ withMap: true, withDate: true, withBigInt: true }),
    fc.nat(9000).map((n) => "x".repeat(n)),
  );
  const action = fc.oneof({ weight: 6, arbitrary: fc.tuple(fc.nat(12), value) }, fc.constantFrom("flush", "reopen"));
  const holds = fc.asyncProperty(fc.array(action, { maxLength: 40, size: "max" }), async (actions) => {
    const file = newFile();
    const model = new Map<number, unknown>();
    let current = await open(file);
    for (const next of actions) {
      if (next === "flush") current.cache.flush();
      else if (next === "reopen") current = await (current.cache.close(), open(file));
      else current.set(next[0], model.set(...next).get(next[0]));
      expect(upTo(13).map(current.get)).toEqual(upTo(13).map((n) => (model.has(n) ? model.get(n) : MISS)));
    }
    current.cache.close();
  });
  await fc.assert(holds, { seed: 1, numRuns: 15 });

  const { get, set } = await open(newFile());
  set(1, { bytes: Buffer.of(1) });
  (get(1) as { bytes: Buffer }).bytes.fill(2);
  expect(get(1)).toEqual({ bytes: Buffer.of(1) });
});

test("a cache that grows run by run keeps all, for its owner only", async () => {
  const file = join(scratch(), "new", "cache.db");
  for (const from of [0, 40_000, 80_000]) await fill(file, upTo(40_000, from));
  await fill(file, upTo(10, 120_000));
  const { get } = await open(file);
  expect(upTo(120_010).filter((n) => get(n) !== `result ${n}`)).toEqual([]);
  expect(get(-1)).toBe(MISS);
  if (process.platform !== "win32") expect(statSync(file).mode & 0o777).toBe(0o600);
});

test("a result expires, and a new one takes its place", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const file = newFile();
  await fill(file, upTo(40_000));
  vi.advanceTimersByTime(999);
  const options = { version: 1, maxAgeMs: 1000 };
  const { cache, get, set } = await open(file, { options });
  expect(get(1)).toBe("result 1");
  vi.advanceTimersByTime(1);
  expect(get(1)).toBe(MISS);
  set(1, "new");
  cache.close();
  expect([1, 2].map((await open(file, { options })).get)).toEqual(["new", MISS]);
});

test("a kill loses nothing from an earlier turn of the event loop", async () => {
  const folder = scratch();
  await script(folder, `step.set(step.keyOf(1), "kept"); setImmediate(() => process.kill(process.pid, "SIGKILL"));`);
  expect((await open(join(folder, "cache.db"))).get(1)).toBe("kept");
});

test("processes make and share one file, and see each other's results", async () => {
  const folder = scratch();
  const text = `const own = Number(process.argv[1]);
    for (let n = own; n < 90000; n += 3) { step.set(step.keyOf(n), n); if (n % 900 < 3) await new Promise(setImmediate); }
    while ([89997, 89998, 89999].some((n) => step.get(step.keyOf(n)) === MISS)) await new Promise((r) => setTimeout(r, 20));
    cache.close();`;
  const outcomes = await Promise.all(["0", "1", "2"].map((own) => script(folder, text, own)));
  expect(outcomes.map(({ code, stderr }) => [code, stderr])).toEqual(Array(3).fill([0, ""]));
  const { get } = await open(join(folder, "cache.db"));
  expect(upTo(90_000).filter((n) => get(n) !== n)).toEqual([]);
});

test("damage gives an error or a miss, never a wrong value", async () => {
  const file = newFile();
  await fill(file, upTo(35_000));
  const whole = readFileSync(file);
  let errors = 0;
  for (const at of fc.sample(fc.nat(whole.length - 1), { seed: 1, numRuns: 12 }).concat(0, 16, 63, 71, 110)) {
    const copy = newFile();
    writeFileSync(copy, whole.with(at, whole[at] ^ 0x10));
    let wrong: number[] = [];
    try {
      const { get } = await open(copy);
      wrong = upTo(35_000).filter((n) => ![MISS, `result ${n}`].includes(get(n) as string));
    } catch (error) {
      expect(error).toMatchObject({ code: "CACHE_FAILED" });
      errors++;
    }
    expect(wrong).toEqual([]);
  }
  expect(errors).toBeGreaterThan(8);
});

test("a newer format and other files are refused, and left as they are", async () => {
  const file = newFile();
  await fill(file, [1]);
  const change = (sql: string) => {
    const db = new Database(file);
    db.exec(sql);
    db.close();
  };
  const refusals = [
    [() => change("PRAGMA user_version = 2"), /has format 2.*Upgrade/],
    [() => change("PRAGMA application_id = 7"), /not a Millrace cache/],
    [() => writeFileSync(file, "text".repeat(999)), /not a Millrace cache/],
    [() => writeFileSync(file, "x"), /not a Millrace cache/],
  ] as const;
  for (const [spoil, message] of refusals) {
    spoil();
    const before = readFileSync(file);
    await expect(openCache(file)).rejects.toEqual(failure(message));
    expect(readFileSync(file).equals(before)).toBe(true);
  }
});

test.skipIf(process.platform === "win32")("a full disk fails the next call, and spares what was written", async () => {
  const folder = scratch({
    "main.mjs": `${OPEN} process.on("SIGXFSZ", () => {});
      try { for (let n = 0; ; n++) { step.set(step.keyOf(n), "x".repeat(5000)); await new Promise(setImmediate); } }
      catch (error) { console.log(error.code, error.message); }`,
  });
  const { stdout } = await launch(folder, "sh", ["-c", `ulimit -f 1000; exec "$0" main.mjs`, process.execPath]).ended;
  expect(stdout).toMatch(/^CACHE_FAILED .* could not be written .* free some space/);
  expect((await open(join(folder, "cache.db"))).get(0)).toBe("x".repeat(5000));
});

test("data that changes under a step stops it, and what it made meanwhile is not kept", async () => {
  const file = newFile();
  let prompt = "a";
  const given = { fn: () => prompt, options: {} };
  const early = await open(file, given);
  prompt = "b";
  expect(() => early.get(1)).toThrow(failure(/^f\/s: .* since prompt changes during the run/, "INVALID_FLOW"));
  early.cache.close();

  const late = await open(file, given);
  const now = vi.spyOn(performance, "now").mockReturnValue(-Infinity);
  prompt = "c";
  late.set(1, "c");
  now.mockRestore();
  late.cache.close();
  expect(late.notify).toHaveBeenCalledWith(expect.stringMatching(/^prompt changed during the run/));
  prompt = "b";
  expect((await open(file, given)).get(1)).toBe(MISS);
});

test("a step that is written in a test file sees its imports, and through mocks", async () => {
  const file = newFile();
  const idOf = async (fn: CachedStep["fn"]) => (await open(file, { fn, options: {} })).step.id;
  const make = (suffix: string) => (name: string) => join(name, suffix);
  expect(await idOf(make("a"))).toBe(await idOf(make("a")));
  expect(await idOf(make("a"))).not.toBe(await idOf(make("b")));
  await expect(idOf((name: string) => readFileSync(name))).rejects.toThrow("reads files (readFileSync)");
  const mock = vi.fn(make("a"));
  const before = await idOf(mock);
  mock("x");
  expect(await idOf(mock)).toBe(before);
  expect(await idOf(vi.fn(make("b")))).not.toBe(before);
});

test("`millrace cache` lists and prunes, and spares remembered keys", async () => {
  const folder = scratch();
  const file = join(folder, ".millrace/cache.db");
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() - 10 * 86_400_000 });
  await fill(file, upTo(40_000), { options: { version: "one" } });
  vi.advanceTimersByTime(1000);
  await fill(file, upTo(40_000), { options: { version: "two" } });
  const remembering = await openCache(file);
  remembering.seenKeys("fresh").addAll([1, "a", null, 1]);
  remembering.close();
  vi.useRealTimers();
  await fill(file, upTo(3, -3), { options: { version: "two" } });
  await fill(file, upTo(2), { name: "other" });
  const left = async (...args: string[]) => {
    const { pruned, versions } = JSON.parse((await millrace(folder, "cache", "--json", ...args)).stdout);
    return [pruned, ...versions.map((it: any) => `${it.name} ${it.version} ${it.entries}`)];
  };

  expect((await millrace(folder, "cache")).stdout).toMatch(/\ns +two +- +40,003 +[\d.]+ MB +\S+\ns +one .* old\n$/);
  const size = statSync(file).size;
  expect(await left("--prune")).toEqual([40_000, "fresh  3", "other 1 2", "s two 40003"]);
  expect(statSync(file).size).toBeLessThan(size * 0.6);
  expect(await left("--prune", "--older-than", "9d")).toEqual([40_000, "fresh  3", "other 1 2", "s two 3"]);
  const { cache, get } = await open(file, { options: { version: "two" } });
  expect([-1, 1].map(get)).toEqual(["result -1", MISS]);
  expect(await left("--prune", "--all", "--step", "s")).toEqual([3]);
  expect(await left("--prune", "--all")).toEqual([2, "fresh  3"]);
  const seen = cache.seenKeys("fresh");
  expect([1, "a", null, "1", undefined].map((key) => seen.has(key))).toEqual([true, true, true, false, false]);

  for (const args of [["none.db"], ["--all"], ["--step", "none"], ["--prune", "--older-than", "9"]]) {
    expect((await millrace(folder, "cache", ...args)).code).toBe(2);
  }
});
