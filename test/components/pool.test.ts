import { RemoteComponent, runSchedulers, SequentialScheduler, type WorkerExit } from "millrace/components";
import { describe, expect, it, vi } from "vitest";
import { Inbox, newPool, parts, range, runProgram, sharedCells, startedPool } from "./support.js";

const patiently = { timeout: 30_000, interval: 5 };

describe("spawned components", () => {
  it("get events as they were sent, and answer through a component passed to them", async () => {
    const pool = startedPool();
    const inbox = new Inbox();
    const echo = await pool.spawn(parts, "makeEcho", inbox);
    const shared = sharedCells(1);
    const plain = [1, "a", undefined, null, 5n, Buffer.from("bytes"), new Map([[1, new Date(5)]])];
    for (const event of [...plain, shared, inbox, echo]) echo.enqueueEvent(event);
    await pool.waitUntilFinished();
    expect(echo).toBeInstanceOf(RemoteComponent);
    expect(inbox.events.slice(0, plain.length)).toStrictEqual(plain);
    const [cells, self, remote] = inbox.events.slice(plain.length);
    cells[0] = 9;
    expect([shared[0], self === inbox, remote === echo]).toEqual([9, true, true]);
  });

  it("refuse an event that cannot cross, and carry on", async () => {
    const pool = startedPool();
    const inbox = new Inbox();
    const echo = await pool.spawn(parts, "Echo", inbox);
    expect(() => echo.enqueueEvent({ callback() {} })).toThrow(/event\.callback/);
    expect(() => echo.run()).toThrow(/own thread/);
    echo.enqueueEvent("next");
    await pool.waitUntilFinished();
    expect(inbox.events).toEqual(["next"]);
  });

  it("wait for the pool to start, and run one round at a time", async () => {
    const pool = newPool();
    const inbox = new Inbox();
    const second = await pool.spawn(parts, "Echo", inbox);
    const first = await pool.spawn(parts, "Echo", second);
    first.enqueueEvent("x");
    expect([first.executionState, first.requiresExecution()]).toEqual(["scheduled", true]);
    await expect(pool.waitUntilFinished()).rejects.toMatchObject({ code: "NOT_STARTED" });
    pool.startRound();
    await pool.waitUntilFinished();
    expect([first.executionState, second.executionState, inbox.events]).toEqual(["stopped", "scheduled", []]);
    pool.startRound();
    await pool.waitUntilFinished();
    expect(inbox.events).toEqual(["x"]);
  });

  it("talk across pools and schedulers until runSchedulers finds all finished", async () => {
    const [left, right, scheduler] = [newPool(), newPool(), new SequentialScheduler()];
    const done = new Inbox({ scheduler });
    const [a, b] = await Promise.all([left.spawn(parts, "Bouncer"), right.spawn(parts, "Bouncer")]);
    a.enqueueEvent({ other: b, left: 500, done });
    await runSchedulers(scheduler, left, right);
    expect(done.events).toEqual(["done"]);
  });

  it("are reached in a pool that a worker made", async () => {
    const inbox = new Inbox();
    const echo = await startedPool().run<RemoteComponent>({
      module: parts,
      export: "echoFromGrandchild",
      args: [inbox],
    });
    echo.enqueueEvent("deep");
    await vi.waitFor(() => expect(inbox.events).toEqual(["deep"]), patiently);
  });

  it("stop the pool with what they throw", async () => {
    const pool = startedPool();
    (await pool.spawn(parts, "Fragile")).enqueueEvent("throw");
    await expect(pool.waitUntilFinished()).rejects.toThrow(RangeError);
  });

  it("are refused with the reason if the export is missing or no component", async () => {
    const pool = startedPool({ threads: 1 });
    await expect(pool.spawn(parts, "Ecko")).rejects.toThrow(/named 'Ecko'.*Echo/);
    await expect(pool.spawn(parts, "add", 1, 2)).rejects.toThrow(/gave 3/);
    await expect(pool.spawn("./no-such-module.js", "X")).rejects.toMatchObject({ code: "ERR_MODULE_NOT_FOUND" });
    await expect(pool.spawnOn(1, parts, "Echo")).rejects.toThrow(/from 0 to 0/);
  });
});

describe("module tasks", () => {
  it("spread over the workers", async () => {
    const pool = newPool();
    const threads = await Promise.all(range(6).map(() => pool.run({ module: parts, export: "whichThread" })));
    expect(new Set(threads).size).toBe(2);
    expect(threads).not.toContain(0);
  });

  it("run in order, stop at a failure, and go on after start", async () => {
    const pool = newPool({ threads: 1 });
    const cells = sharedCells(5);
    const record = (n: number) => pool.schedule({ module: parts, export: "record", args: [cells, n] });
    void [record(1), record(2), pool.schedule({ module: parts, export: "refuse" }), record(3), record(4)];
    pool.start();
    await expect(pool.waitUntilFinished()).rejects.toThrow(TypeError);
    expect([...cells]).toEqual([2, 1, 2, 0, 0]);
    pool.start();
    await pool.waitUntilFinished();
    expect([...cells]).toEqual([4, 1, 2, 3, 4]);
  });

  it("throw errors that keep their class, fields, cause and stack", async () => {
    const module = new URL("./fixtures/errors.js", import.meta.url).href;
    const stdout = await runProgram(`
      const { QuotaError } = await import("${module}");
      const error = await new lib.ThreadPoolScheduler().run({ module: "${module}", export: "overspend" }).catch((e) => e);
      console.log(error instanceof QuotaError, error.code, error.cause instanceof RangeError, /errors.js:6/.test(error.stack));`);
    expect(stdout).toBe("true OVER_QUOTA true true\n");
  });

  it("fail alone when they kill their worker, and are rejected by cleanup", async () => {
    const pool = newPool({ threads: 1 });
    const killer = pool.run({ module: parts, export: "exit" });
    const next = pool.run({ module: parts, export: "add", args: [1, 2] });
    await expect(killer).rejects.toMatchObject({ code: "WORKER_LOST" });
    expect(await next).toBe(3);
    const never = pool.schedule({ module: parts, export: "add" });
    await pool.cleanup();
    await expect(never).rejects.toMatchObject({ code: "CLOSED" });
  });
});

describe("a worker's death", () => {
  it.each([
    ["exit", "exit", /exited with code 7/],
    ["uncaught", "error", /stray/],
    ["hoard", "out-of-memory", /out of memory/],
    ["spin", "terminated", /terminated/],
  ])("by %s is reported, and the slot works again", async (how, reason, message) => {
    const exits: WorkerExit[] = [];
    const pool = startedPool({
      resourceLimits: { maxOldGenerationSizeMb: 32 },
      onWorkerExit: (exit) => exits.push(exit),
    });
    (await pool.spawnOn(1, parts, "Fragile")).enqueueEvent(how);
    if (how === "spin") {
      await expect(pool.waitUntilFinished({ timeoutMs: 30 })).rejects.toMatchObject({ code: "TIMEOUT" });
      await pool.terminate(1);
    }
    await vi.waitFor(() => expect(exits).toMatchObject([{ slot: 1, reason }]), patiently);
    expect(exits[0].error.message).toMatch(message);
    const inbox = new Inbox();
    (await pool.spawnOn(1, parts, "Echo", inbox)).enqueueEvent("back");
    await pool.waitUntilFinished();
    expect(inbox.events).toEqual(["back"]);
  });

  it("stops the pool if nobody listens for it", async () => {
    const pool = startedPool();
    (await pool.spawn(parts, "Fragile")).enqueueEvent("exit");
    await expect(pool.waitUntilFinished()).rejects.toMatchObject({ code: "WORKER_LOST" });
  });

  it("while it holds a ticket does not block the receiver", async () => {
    const pool = startedPool();
    const inbox = new Inbox();
    const dying = pool.run({ module: parts, export: "dieWhileSending", args: [inbox] });
    await expect(dying).rejects.toMatchObject({ code: "WORKER_LOST" });
    inbox.enqueueEvent("after");
    await vi.waitFor(() => expect([inbox.events, inbox.executionState]).toEqual([["after"], "stopped"]), patiently);
  });
});

describe("the process", () => {
  it("stays for a worker's work and output, then ends without cleanup", async () => {
    const stdout = await runProgram(`
      const pool = new lib.ThreadPoolScheduler();
      pool.start();
      (await pool.spawn(parts, "Slow")).enqueueEvent("go");`);
    expect(stdout).toBe("line 0\nline 1\nline 2\n");
  });

  it("has no timer or thread left after cleanup", async () => {
    const stdout = await runProgram(`
      const pool = new lib.ThreadPoolScheduler();
      pool.keepAlive();
      await pool.run({ module: parts, export: "add" });
      await pool.cleanup();
      console.log(process.getActiveResourcesInfo().filter((kind) => /Timeout|Worker|MessagePort/.test(kind)));`);
    expect(stdout).toBe("[]\n");
  });

  it("frees a component once no other thread can reach it", async () => {
    const stdout = await runProgram(`
      const pool = new lib.ThreadPoolScheduler({ threads: 1 });
      const sent = await (async (component) => {
        await pool.run({ module: parts, export: "whichThread", args: [component] });
        return new WeakRef(component);
      })(new lib.BasicComponent());
      for (let tries = 0; tries < 200 && sent.deref(); tries++) {
        await pool.run({ module: "data:text/javascript,export default () => void gc()" });
        gc();
      }
      console.log(sent.deref());`);
    expect(stdout).toBe("undefined\n");
  });
});
