import { setTimeout as sleep } from "node:timers/promises";
import {
  ResourceScheduler,
  runSchedulers,
  type SchedulerOptions,
  SequentialScheduler,
  ThreadPoolScheduler,
} from "millrace/components";
import { describe, expect, it } from "vitest";
import { Inbox, range, runProgram } from "./support.js";

const boom = new Error("boom");
function explode() {
  throw boom;
}

describe.each<[string, (options?: SchedulerOptions) => SequentialScheduler]>([
  ["SequentialScheduler", (options) => new SequentialScheduler(options)],
  ["ResourceScheduler", (options) => new ResourceScheduler({ resources: {}, ...options })],
  ["ThreadPoolScheduler", (options) => new ThreadPoolScheduler(options)],
])("%s", (_, make) => {
  it("runs nothing before it starts, then first in, first out", async () => {
    const [scheduler, log] = [make(), [] as number[]];
    for (const n of range(100)) scheduler.schedule(() => log.push(n));
    await expect(scheduler.waitUntilFinished()).rejects.toMatchObject({ code: "NOT_STARTED" });
    expect(log).toEqual([]);
    await runSchedulers(scheduler);
    expect(log).toEqual(range(100));
    expect(() => scheduler.schedule(() => {})).toThrow(/cleaned up/);
  });

  it("runs in a round only what was queued before it", async () => {
    const scheduler = make();
    let turns = 0;
    const again = (): void => scheduler.schedule(() => (turns++, again()));
    again();
    for (const expected of [1, 2]) {
      scheduler.startRound();
      await scheduler.waitUntilFinished();
      expect(turns).toBe(expected);
    }
  });

  it("stops at an error, rethrows it to all who wait, and can go on", async () => {
    const [scheduler, log] = [make(), [] as string[]];
    scheduler.schedule(explode);
    scheduler.schedule(() => log.push("after"));
    scheduler.start();
    await Promise.all(range(2).map(() => expect(scheduler.waitUntilFinished()).rejects.toBe(boom)));
    expect(log).toEqual([]);
    await runSchedulers(scheduler);
    expect(log).toEqual(["after"]);
  });

  it("carries on if onError takes the error", async () => {
    const errors: unknown[] = [];
    const scheduler = make({ onError: (error) => errors.push(error) });
    scheduler.schedule(explode);
    scheduler.schedule(async () => explode());
    await runSchedulers(scheduler);
    expect(errors).toEqual([boom, boom]);
  });

  it("times out while a task is pending, and does not lose its later failure", async () => {
    const scheduler = make();
    let fail = (_error: unknown) => {};
    scheduler.schedule(() => new Promise((_, reject) => (fail = reject)));
    scheduler.start();
    await expect(scheduler.waitUntilFinished({ timeoutMs: 20 })).rejects.toMatchObject({ code: "TIMEOUT" });
    fail(boom);
    await sleep(1);
    await expect(scheduler.cleanup()).rejects.toBe(boom);
  });
});

it("throws a failure that nobody waited for as the process ends", async () => {
  const program = runProgram(`
    const scheduler = new lib.SequentialScheduler();
    scheduler.schedule(() => { throw new RangeError("un" + "heard"); });
    scheduler.start();`);
  await expect(program).rejects.toThrow(/RangeError: unheard/);
});

describe("runSchedulers", () => {
  it("waits while schedulers hand work to each other", async () => {
    const schedulers = [new SequentialScheduler(), new ResourceScheduler({ resources: {} })];
    let hops = 0;
    const hop = async () => {
      await sleep(1);
      if (++hops < 10) schedulers[hops % 2].schedule(hop);
    };
    schedulers[0].schedule(hop);
    await runSchedulers(...schedulers);
    expect(hops).toBe(10);
  });

  it("rejects when one fails, though another never finishes", async () => {
    const [stuck, failing] = [new SequentialScheduler(), new SequentialScheduler()];
    stuck.schedule(() => new Promise(() => setTimeout(() => failing.schedule(explode), 2)));
    await expect(runSchedulers(stuck, failing)).rejects.toBe(boom);
  });
});

describe("a ResourceScheduler", () => {
  it("keeps within a resource, and lets other tasks pass those that wait for it", async () => {
    const scheduler = new ResourceScheduler({ resources: { db: 2, disk: 1 } });
    const log: unknown[] = [];
    let [inside, most] = [0, 0];
    const query = async (n: number) => {
      log.push(n);
      most = Math.max(most, ++inside);
      await sleep(2);
      inside--;
    };
    for (const n of range(5)) scheduler.schedule(() => query(n), { db: 1 });
    scheduler.schedule(() => log.push("disk"), { disk: 1 });
    await runSchedulers(scheduler);
    expect(most).toBe(2);
    expect(log.filter((entry) => entry !== "disk")).toEqual(range(5));
    expect(log.indexOf("disk")).toBe(2);
  });

  it("starts no waiting task after a failure, and keeps their order", async () => {
    const scheduler = new ResourceScheduler({ resources: { db: 1 } });
    const inboxes = range(3).map(() => new Inbox({ scheduler: scheduler.using({ db: 1 }) }));
    const log: number[] = [];
    scheduler.schedule(() => sleep(2).then(explode), { db: 1 });
    inboxes.forEach((inbox, n) => {
      inbox.run = () => void log.push(n);
      inbox.enqueueEvent(n);
    });
    scheduler.start();
    await expect(scheduler.waitUntilFinished()).rejects.toBe(boom);
    await sleep(5);
    expect(log).toEqual([]);
    await runSchedulers(scheduler);
    expect(log).toEqual([0, 1, 2]);
  });

  it("refuses needs that could never be met", () => {
    const scheduler = new ResourceScheduler<string>({ resources: { db: 2 } });
    expect(() => scheduler.schedule(() => {}, { db: 3 })).toThrow(/need for 'db'/);
    expect(() => scheduler.using({ bd: 1 })).toThrow(/one of \[ 'db' \]/);
  });
});
