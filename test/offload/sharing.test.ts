import { AsyncLocalStorage } from "node:async_hooks";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { run, stream, type RunOptions } from "millrace";
import { describe, expect, it } from "vitest";
import { availableCores, cpuQuota } from "../../src/components/threads/cores.js";
import { hurried, single, strict, timed as mapTimed } from "./fixtures/flows.js";
import { node, scratch } from "./scratch.js";

const CORES = availableCores();
const options = { module: new URL("./fixtures/flows.ts", import.meta.url), observer: { onLog() {} } };
const ask = (item: any, more: RunOptions = {}, flow: any = single) => run(flow, item, { ...options, ...more });
const times = <T>(count: number, make: (n: number) => T) => Array.from({ length: count }, (_, n) => make(n));
const sharedCells = () => new Int32Array(new SharedArrayBuffer(8));
const release = (cells: Int32Array) => (Atomics.store(cells, 1, 1), Atomics.notify(cells, 1));

async function begun(cells: Int32Array, count: number) {
  while (Atomics.load(cells, 0) < count) await sleep(2);
}

/** Has a run of that action under way on each thread. */
async function occupy(action: string, more: RunOptions = {}, flow?: unknown) {
  const cells = sharedCells();
  const runs = times(CORES, () => ask({ do: action, cells }, more, flow));
  await begun(cells, CORES);
  return { cells, runs, finish: () => (release(cells), Promise.all(runs)) };
}

describe("runs that overlap", () => {
  it("share one thread a core, which ends with the last of them", async () => {
    const threads = new Set(await Promise.all(times(100, () => ask({ do: "thread" }))));
    expect(threads.size).toBeLessThanOrEqual(CORES);
    expect(threads).not.toContain(await ask({ do: "thread" }));
  });

  it("each have their own input and resources, closed before they end", async () => {
    const folder = scratch();
    const one = async (tag: number) => {
      const trace = join(folder, String(tag));
      const input = { tag, trace, items: [{ do: "use" }, { do: "describe" }] };
      const [thread, [, , seen]] = (await ask(input, {}, strict)) as any;
      expect([seen, readFileSync(trace, "utf8")]).toEqual([tag, `open ${thread}\nclose ${thread}\n`]);
    };
    await Promise.all(times(20, one));
  });

  it("each hear their workers in their own async context", async () => {
    const store = new AsyncLocalStorage<number>();
    const seen: unknown[] = [];
    const one = (n: number) =>
      ask({ do: "describe" }, { observer: { onLog: () => void (seen[n] = store.getStore()) } });
    await Promise.all(times(10, (n) => store.run(n, one, n)));
    store.disable();
    expect(seen).toEqual(times(10, (n) => n));
  });

  it.each(["exit", "exitLater", "crash"])("are not failed by those that kill threads (%s)", async (action) => {
    const innocent = await occupy("wait");
    const outcomes = await Promise.allSettled(times(2, () => ask({ do: action })));
    expect(outcomes).toMatchObject(times(2, () => ({ reason: { code: "WORKER_LOST" } })));
    expect(await innocent.finish()).toEqual(times(CORES, () => expect.any(Number)));
  });

  it.each(["block", "blockLater"])("get past those that block every thread (%s)", async (action) => {
    const blockers = await occupy(action);
    expect(await ask({ do: "echo", value: 1 })).toBe(1);
    await blockers.finish();
    expect(blockers.cells[0]).toBe(CORES);
  });

  it("get past those that were cancelled while they block", async () => {
    const stop = new AbortController();
    const blockers = await occupy("block", { signal: stop.signal, graceMs: 0 });
    const waiting = ask({ do: "echo", value: 1 });
    stop.abort();
    expect(await Promise.allSettled(blockers.runs)).toMatchObject(times(CORES, () => ({ status: "rejected" })));
    expect(await waiting).toBe(1);
  });

  it("time out if they spin after an await on a thread where another run idles", async () => {
    const cells = sharedCells();
    let endInput!: () => void;
    async function* inputs() {
      yield* times(CORES, () => ({ do: "meet", cells, all: CORES }));
      await new Promise<void>((resolve) => (endInput = resolve));
    }
    const idle = stream(single, inputs(), options)[Symbol.asyncIterator]();
    for (let left = CORES; left > 0; left--) await idle.next();
    const { failures } = (await ask({ items: [{ do: "spinLater" }] }, {}, mapTimed)) as any;
    expect(failures).toMatchObject([{ error: { code: "TIMEOUT" } }]);
    endInput();
    await idle.next();
  });

  it("are not timed out by those that block their threads", async () => {
    const blockers = await occupy("blockOnCue");
    const timed = await Promise.all(times(CORES, () => ask({ do: "cue" }, {}, hurried)));
    expect(timed).toEqual(times(CORES, () => expect.any(Number)));
    await blockers.finish();
  });
});

describe("a kept thread", () => {
  it("is replaced if a timer that a step left spins on it", async () => {
    const cells = sharedCells();
    const first = await ask({ do: "leaveSpinner", cells }, { keepThreads: true });
    release(cells);
    await begun(cells, 1);
    expect(await ask({ do: "thread" }, { keepThreads: true })).not.toBe(first);
  });

  it("does not keep the process alive if such a timer spins", async () => {
    const main = `import { isMainThread } from "node:worker_threads";
      import { flow, run } from ${JSON.stringify(new URL("../../dist/index.js", import.meta.url))};
      const spin = () => { for (;;); };
      export const f = flow("f").step("s", (leaves) => void (leaves && setTimeout(spin, 50)), { offload: true });
      if (isMainThread) {
        await run(f, true, { module: import.meta.url, keepThreads: true });
        await new Promise((done) => setTimeout(done, 100));
        await run(f, false, { module: import.meta.url });
      }`;
    expect(await node([join(scratch({ "main.mjs": main }), "main.mjs")])).toMatchObject({ failed: false });
  });

  it("keeps no run's async context alive", async () => {
    const main = `import { AsyncLocalStorage } from "node:async_hooks"; import { isMainThread } from "node:worker_threads";
      import { flow, run } from ${JSON.stringify(new URL("../../dist/index.js", import.meta.url))};
      export const f = flow("f").step("s", (n) => n, { offload: true });
      if (isMainThread) {
        const ask = (options) => run(f, 1, { module: import.meta.url, ...options });
        // Node itself keeps the context in which a module was first imported.
        await ask();
        const store = new AsyncLocalStorage();
        const user = new WeakRef({});
        await store.run(user.deref(), ask, { keepThreads: true });
        for (let tries = 0; tries < 500 && user.deref(); tries++) await new Promise((done) => setTimeout(done, 10)), gc();
        console.log(user.deref());
      }`;
    const { stdout } = await node(["--expose-gc", join(scratch({ "main.mjs": main }), "main.mjs")]);
    expect(stdout).toBe("undefined\n");
  });
});

it.each([
  ["no control groups", {}, Infinity],
  ["version 2 without a quota", { "proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "max 100000\n" }, Infinity],
  [
    "version 2, where a parent's is tighter",
    {
      "proc/self/cgroup": "0::/pod/app\n",
      "sys/fs/cgroup/pod/cpu.max": "150000 100000\n",
      "sys/fs/cgroup/pod/app/cpu.max": "400000 100000\n",
    },
    1.5,
  ],
  [
    "version 1, mounted at the container's own group",
    {
      "proc/self/cgroup": "3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n",
      "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000\n",
      "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
    },
    0.5,
  ],
])("reads the CPU quota with %s", (_, files, cores) => {
  expect(cpuQuota(scratch(files))).toBe(cores);
});
