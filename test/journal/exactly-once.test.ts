import { spawnSync } from "node:child_process";
import { renameSync, writeFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { batched, count, flow, limiter, run, start, type Context } from "millrace";
import { glob, readCsv } from "millrace/files";
import { describe, expect, it, vi } from "vitest";
import { failureOf } from "../conformance/trial.js";
import { afterEachCommit, CLI, crashesOf, fixture, quiet, restore, upTo, valueOf, workspace } from "./support.js";

const fail = (): never => {
  throw new Error("broken");
};

describe("after a crash", () => {
  it.each([
    [1, 20],
    [2, 20],
    [1, 1],
    [2, 3],
  ])("a batch keeps its members, id and attempt (of %i), with a concurrency of %i", async (attempts, concurrency) => {
    const { folder, journal } = workspace();
    type Sent = { id: string; attempt: number; orders: number[] };
    let sent: Sent[] = [];
    let pace = 3;
    async function charge(orders: number[], { id, attempt }: Context) {
      sent.push({ id, attempt, orders: [...orders] });
      await setImmediate();
      return attempt < attempts ? fail() : orders;
    }
    // Orders reach the batch in another order after the crash, so a batch that was formed afresh would differ.
    async function dawdle(order: number) {
      for (let turns = order % pace; turns > 0; turns--) await setImmediate();
      return order;
    }
    const charging = batched("charge", charge, { size: 7, waitMs: 1, retry: { attempts, delayMs: 0 } });
    const jobOf = (concurrency: number) =>
      flow("orders").mapJoin(
        () => upTo(40),
        (f) => f.step("dawdle", dawdle, { pure: true }).step(charging),
        { concurrency },
      );
    const { crashes } = await crashesOf(
      folder,
      () => run(jobOf(20), undefined, { journal }),
      () => sent.length,
    );
    const first = sent;
    pace = 5;
    for (const [n, { files, note }] of crashes.entries()) {
      restore(folder, files);
      // The crash can come as late as the next commit.
      const before = first.slice(0, crashes[n + 1]?.note ?? note);
      sent = [];
      expect(await run(jobOf(concurrency), undefined, { journal })).toEqual(upTo(40));
      expect(new Set(sent.map(({ id, attempt }) => `${id} ${attempt}`)).size).toBe(sent.length);
      const charged = new Map<string, number[]>();
      for (const { id, orders } of [...before, ...sent])
        expect(orders).toEqual(charged.get(id) ?? charged.set(id, orders).get(id));
      expect([...charged.values()].flat().sort((a, b) => a - b)).toEqual(upTo(40));
      for (const { id, attempt } of first.slice(0, note)) {
        expect(sent.find((each) => each.id === id)?.attempt ?? attempt).toBeGreaterThanOrEqual(attempt);
      }
    }
  });

  describe("a batch in flight", () => {
    /** Starts a run of three orders, and cancels it once their batch has been sent. */
    async function interrupted(wrap: (order: number) => unknown) {
      const { journal } = workspace();
      const sent: unknown[] = [];
      const stop = new AbortController();
      const charge = batched("charge", (orders: unknown[], { id }) => {
        sent.push([id, orders]);
        return stop.signal.aborted ? orders.map(() => "paid") : (stop.abort(), fail());
      });
      const order = flow<number>("order").step("wrap", wrap, { pure: true }).step(charge);
      const resume = (concurrency: number, signal?: AbortSignal) =>
        run(
          flow("orders").mapJoin(() => upTo(3), order, { concurrency }),
          undefined,
          { journal, signal, observer: quiet },
        );
      await failureOf(resume(3, stop.signal));
      return { sent, resume };
    }

    it("is sent once more, whole, if its members come one at a time", async () => {
      const { sent, resume } = await interrupted((order) => ({ order }));
      expect(await resume(1)).toEqual(["paid", "paid", "paid"]);
      expect(sent).toEqual([sent[0], sent[0]]);
    });

    it("of values that cannot be stored needs all its members, and says so", async () => {
      const { sent, resume } = await interrupted((order) => new URL(`https://shop.example/${order}`));
      expect((await failureOf(resume(1))).message).toContain("Give its join the concurrency that it had");
      expect(await resume(3)).toEqual(["paid", "paid", "paid"]);
      expect(sent).toEqual([sent[0], sent[0]]);
    });
  });

  it("a rate's window holds the calls of earlier starts", async () => {
    const { journal } = workspace();
    const calls: number[] = [];
    for (let starts = 0; starts < 3; starts++) {
      // A new process has a new limiter.
      const limit = limiter({ rate: { count: 10, perMs: 3_600_000 } });
      const job = flow("hourly").mapJoin(
        () => upTo(30),
        (f) => f.step("call", (n) => calls.push(n), { limit }),
      );
      const handle = start(job, undefined, { journal, observer: quiet });
      await vi.waitUntil(
        () => handle.stats().nodes.some(({ waitingFor }) => waitingFor.limit === 20) && calls.length >= 10,
        30_000,
      );
      await setImmediate();
      handle.cancel();
      await handle.done.catch(() => {});
    }
    expect(calls).toEqual(upTo(10));
  });

  it("the items function of a lazy mapDispatch sees the same id", async () => {
    const { folder, journal } = workspace();
    const ids = new Set<string>();
    function* items(parent: number, { id }: Context) {
      ids.add(`${parent} ${id}`);
      yield* upTo(3);
    }
    const parent = flow<number>("parent").mapDispatch(items, (f) => f.step("work", (n) => setImmediate(n)), {
      concurrency: 1,
    });
    const job = flow("all").mapJoin(() => upTo(3), parent);
    const { crashes } = await crashesOf(folder, () => run(job, undefined, { journal }));
    for (const { files } of crashes) {
      restore(folder, files);
      await run(job, undefined, { journal, observer: quiet });
    }
    expect(ids.size).toBe(3);
  });
});

describe.each(["the command", "run()"])("standard output, written by a nested join under %s,", (caller) => {
  it("is whole after a resume, and is not silently empty once the run has finished", () => {
    const { journal } = workspace();
    const script = fixture("nested-print.js");
    const args = caller === "run()" ? [script] : [CLI, "run", script, "--journal", journal, "-q"];
    const env = { ...process.env, JOURNAL: caller === "run()" ? journal : "" };
    const print = (FAIL_AT: string) =>
      spawnSync(process.execPath, args, { encoding: "utf8", env: { ...env, FAIL_AT } });
    expect(print("4").status).toBe(1);
    expect(print("5").status).toBe(1);
    expect(print("-1")).toMatchObject({ status: 0, stdout: "0\n1\n2\n3\n4\n5\n" });
    const finished = print("-1");
    expect(finished.status).not.toBe(0);
    expect(finished.stderr).toContain("--again");
  });
});

it("a resume over a queue stops at the first item that differs, and hands it back", async () => {
  const { journal } = workspace();
  const queue = upTo(1000);
  function* take() {
    while (queue.length > 0) yield queue.shift()!;
  }
  const failingAt = (bad: number) =>
    flow("queue").mapJoin(take, (f) => f.step("handle", (n) => (n === bad ? fail() : n)), { concurrency: 1 });
  await failureOf(run(failingAt(300), undefined, { journal }));
  const [next, ...rest] = queue;
  expect(await failureOf(run(failingAt(-1), undefined, { journal }))).toMatchObject({
    code: "SOURCE_CHANGED",
    item: next,
  });
  expect(queue).toEqual(rest);
});

describe.each(["paths", "rows"])("a job over the %s of a glob", (kind) => {
  it("resumes on the list that it began with, though it renames files and a new one comes", async () => {
    const { folder, journal, file } = workspace();
    for (const n of upTo(6)) writeFileSync(file(`${n}.csv`), `name\nrow ${n}\n`);
    let broken = true;
    function handle(item: string | Record<string, string>) {
      const n = Number(/(\d)(\.csv)?$/.exec(typeof item === "string" ? item : item.name)![1]);
      if (broken && n === 3) fail();
      // A row shows only that the file before its own is finished.
      const done = kind === "paths" ? n : n - 1;
      if (done >= 0) renameSync(file(`${done}.csv`), file(`${done}.done`));
      return n;
    }
    const files = () => (kind === "paths" ? glob(`${folder}/*.csv`) : readCsv(glob(`${folder}/*.csv`)));
    const job = flow("inbox").mapJoin(files as () => any, (f) => f.step("handle", handle as any), { concurrency: 1 });
    await failureOf(run(job, undefined, { journal }));
    broken = false;
    writeFileSync(file("00.csv"), "name\nrow 9\n");
    expect(await run(job, undefined, { journal })).toEqual(upTo(6));
    expect(await run(job, undefined, { journal, observer: quiet })).toEqual(upTo(6));
  });
});

it("an array of large items is stored a few at a time, so that no number of them is too much for one value", async () => {
  const large = Buffer.alloc(2_200_000, 1);
  const items = () => upTo(12).map(() => large);
  const job = flow("large").mapJoin(items, (f) => f.step("size", ({ length }) => length, { pure: true }), {
    into: count(),
  });
  const sizes: number[] = [];
  afterEachCommit((db) => sizes.push(Number(valueOf(db, "SELECT max(length(value)) FROM lists"))));
  expect(await run(job, undefined, { journal: workspace().journal })).toBe(12);
  expect(Math.round(Math.max(...sizes) / large.length)).toBe(1);
});
