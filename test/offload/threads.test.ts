import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { run, stream } from "millrace";
import { describe, expect, it } from "vitest";
import { chain, grouped, single, strict, timed, tolerant, wide } from "./fixtures/flows.js";
import { node, scratch } from "./scratch.js";

const module = new URL("./fixtures/flows.ts", import.meta.url);
const options = { module, threads: 2 };

const times = (count: number, make: (n: number) => any) => Array.from({ length: count }, (_, n) => make(n));
const echoes = (count: number, action = "echo") => times(count, (value) => ({ do: action, value, ms: 30 }));
const upTo = (count: number) => times(count, (n) => n);
const sharedCells = () => new Int32Array(new SharedArrayBuffer(8));
const codes = (failures: any[]) => failures.map(({ input, error }) => [input.do, error.code]);

describe("keepThreads", () => {
  const keeping = { ...options, keepThreads: true };

  it("gives a run the thread of the one before", async () => {
    const first = await run(single, { do: "thread" }, keeping);
    expect(await run(single, { do: "thread" }, keeping)).toBe(first);
    expect(await run(single, { do: "thread" }, options)).not.toBe(first);
  });

  it("serves runs that overlap, and outlives a thread's death", async () => {
    const outcomes = await Promise.allSettled(
      ["echo", "exit", "echo", "echo"].map((action, value) => run(single, { do: action, value }, keeping)),
    );
    expect(outcomes.map((each: any) => each.value ?? each.reason.code)).toEqual([0, "WORKER_LOST", 2, 3]);
    expect(await run(strict, { items: echoes(5000) }, keeping)).toEqual(upTo(5000));
  });
});

describe("offloaded steps", () => {
  it.each(["echo", "prompt"])("give every result in order (%s)", async (action) => {
    expect(await run(strict, { items: echoes(30_000, action) }, options)).toEqual(upTo(30_000));
  });

  it("carry the codec's types both ways", async () => {
    const value = [new Date(1), 2n, new Map([[-0, NaN]]), Buffer.alloc(100_000, 1), Buffer.from("a"), undefined];
    expect(await run(single, { do: "echo", value }, options)).toStrictEqual(value);
  });

  it("travel together through `as` and filters, and blame the step that threw", async () => {
    const { results, failures } = await run(chain, upTo(7), options);
    expect(results).toEqual([12n, 6n, 4n]);
    expect(failures).toMatchObject([{ input: { n: 0 }, error: { node: "chain/number/invert" } }]);
  });

  it("can be batched", async () => {
    const { results, failures } = await run(grouped, upTo(4), options);
    expect(results).toEqual([0, 1, 3].map((n) => [n, 4]));
    expect(failures).toMatchObject([{ input: 2, error: { cause: { message: "two" } } }]);
  });

  it("each get their own copy of an object that items share", async () => {
    const shared = { n: 0 };
    const results = await run(strict, { items: times(3000, () => ({ do: "increment", shared })) }, options);
    expect(new Set(results)).toEqual(new Set([1]));
  });

  it("fail alone, also when the codec refuses an input or a result", async () => {
    const items = echoes(3000);
    items.splice(2000, 0, { do: "throw" }, { do: "unsendable" }, { do: "echo", value: { run() {} } });
    const { results, failures } = await run(tolerant, { items }, options);
    expect(results).toEqual(upTo(3000));
    const errors = Object.fromEntries(failures.map(({ input, error }: any) => [input.do, error]));
    expect(errors.unsendable).toMatchObject({ code: "NOT_SERIALIZABLE", node: "tolerant/item/act" });
    expect(errors.unsendable.message).toContain("in its result, value.user.socket is an instance of Socket");
    expect(errors.echo.code).toBe("NOT_SERIALIZABLE");
    expect(errors.echo.message).toContain("in its input, value.value.run is a function");

    const { cause } = errors.throw;
    expect(cause).toBeInstanceOf(RangeError);
    expect(cause).toMatchObject({ code: "E_FAR", cause: "why", socket: "[Socket]" });
    const line = readFileSync(module, "utf8").split("THROWN HERE")[0].split("\n").length;
    expect(cause.stack.split("\n")[1]).toContain(`flows.ts:${line}:`);
  });

  it("have the whole context", async () => {
    const results: any[] = await run(strict, { tag: 7n, items: times(2, () => ({ do: "describe" })) }, options);
    expect(results).toEqual(times(2, () => [expect.any(String), 1, 7n]));
    expect(results[0][0]).not.toBe(results[1][0]);
  });

  it("fail on an input of the run that cannot travel only if they ask for it", async () => {
    const input = { callback() {}, items: [{ do: "echo", value: 1 }, { do: "describe" }] };
    const { results, failures } = await run(tolerant, input, options);
    expect(results).toEqual([1]);
    expect(failures[0].error.message).toContain("params().callback is a function");
  });

  it("open a resource once a thread, and close it before the run ends", async () => {
    const trace = join(scratch(), "trace");
    const threads = new Set(await run(strict, { trace, items: times(50, () => ({ do: "use" })) }, options));
    const expected = [...threads].flatMap((id) => [`open ${Number(id)}`, `close ${Number(id)}`]);
    expect(readFileSync(trace, "utf8").trim().split("\n").sort()).toEqual(expected.sort());
  });

  it("report a resource that does not close", async () => {
    const input = { trace: join(scratch(), "trace"), breaks: true, items: [{ do: "use" }] };
    await expect(run(strict, input, options)).rejects.toThrow('resource "connection" did not close: already closed');
  });

  it("hear their signal when a sibling fails", async () => {
    const cells = sharedCells();
    const items = [...times(10, () => ({ do: "hang", cells })), { do: "failOnceOthersHang", cells, others: 10 }];
    await expect(run(strict, { items }, options)).rejects.toThrow("enough");
    expect([...cells]).toEqual([10, 10]);
  });
});

describe("the spread of work", () => {
  it("lets about 64 wait at once, even after a long run of calls that did not wait", async () => {
    const cells = sharedCells();
    const items = [...echoes(20_000, "prompt"), ...times(3000, () => ({ do: "overlap", cells }))];
    const overlaps = (await run(strict, { items }, options)).slice(20_000) as number[];
    expect(Math.max(...overlaps)).toBeGreaterThan(16);
    expect(Math.max(...overlaps)).toBeLessThanOrEqual(140);
  });

  it("lets as many wait at once as the join's concurrency says", async () => {
    const cells = sharedCells();
    await run(wide, { items: times(300, () => ({ do: "meet", cells, all: 300 })) }, options);
    expect(cells[0]).toBe(300);
  });

  it("moves items away from a worker that one of them blocks", async () => {
    const cells = sharedCells();
    const items = times(3000, () => ({ do: "tick", cells }));
    items.splice(2900, 0, { do: "blockUntil", cells, ticks: 3000 });
    await run(wide, { items }, options);
    expect(cells[0]).toBe(3000);
  });

  it("shares the last heavy items among the workers", async () => {
    const items = [...echoes(10_000), ...times(8, () => ({ do: "work", ms: 100 }))];
    expect(new Set((await run(strict, { items }, options)).slice(10_000)).size).toBe(2);
  });

  it("holds few results when they turn out large after many small ones", async () => {
    const { stdout } = await node([fileURLToPath(new URL("./fixtures/growing.js", import.meta.url))]);
    const { bytes, peakMb } = JSON.parse(stdout);
    expect(bytes).toBe(1.5e9);
    expect(peakMb).toBeLessThan(600);
  });

  it("delivers results while another item hangs", async () => {
    const cells = sharedCells();
    const seen = [];
    const items = [...echoes(20), { do: "hang", cells }];
    for await (const value of stream(single, items, { ...options, threads: 1 })) if (seen.push(value) === 20) break;
    expect(seen).toEqual(upTo(20));
  });
});

describe("a worker that is lost", () => {
  const among = (culprit: object) => ({ items: [...echoes(6, "sleep"), culprit, ...echoes(500)] });
  const innocent = [...upTo(6), ...upTo(500)];

  it.each(["exit", "exitLater", "crash"])("is replaced, and the item that did it fails alone (%s)", async (action) => {
    const { results, failures } = await run(tolerant, among({ do: action }), options);
    expect(codes(failures)).toEqual([[action, "WORKER_LOST"]]);
    expect(results).toEqual(innocent);
  });

  it("fails no item if it happens once", async () => {
    const results = await run(strict, among({ do: "exitOnce", cells: sharedCells() }), { ...options, threads: 1 });
    expect(results).toEqual(innocent.toSpliced(6, 0, "survived"));
  });

  it.each(["spin", "spinLater", "hang"])("is not needed to see a timeout (%s)", async (action) => {
    const input = among({ do: action, cells: sharedCells() });
    const { results, failures } = await run(timed, input, { ...options, threads: 1 });
    expect(codes(failures)).toEqual([[action, "TIMEOUT"]]);
    expect(results).toEqual(innocent);
  });

  it("counts a timeout from when the function starts", async () => {
    const { failures } = await run(timed, { items: times(40, () => ({ do: "work", ms: 15 })) }, { module, threads: 1 });
    expect(failures).toEqual([]);
  });

  it("does not hold up a cancelled run", async () => {
    const running = run(single, { do: "spin" }, { ...options, signal: AbortSignal.timeout(500), graceMs: 10 });
    await expect(running).rejects.toMatchObject({ code: "CANCELLED" });
  });
});
