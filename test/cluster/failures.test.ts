import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { command, FLOWS, openSite, SHORT_LEASE, squaresTo } from "./site.js";
import { hasRedis, until } from "./support.js";

const itemsOf = (events: { item: number }[]) => events.map(({ item }) => item).sort((a, b) => a - b);
const upTo = (count: number, first = 0) => Array.from({ length: count }, (_, n) => first + n);

describe.skipIf(!hasRedis)("results stay exact (redis-server)", () => {
  /** Items 0 to 29 are done, and 30 to 39 are under way on the one worker. */
  async function midRun(site: Awaited<ReturnType<typeof openSite>>, cluster = {}) {
    const worker = await site.worker();
    const handle = site.start({ count: 40, holdFrom: 30 }, cluster);
    const doneCount = () => handle.stats().nodes.find(({ node }) => node.endsWith("/square"))?.done;
    await until(() => site.events("start").length >= 40 && doneCount() === 30);
    return { worker, handle };
  }

  it("when a worker is killed, and only its unfinished items run again", async () => {
    const site = await openSite();
    const { worker, handle } = await midRun(site, SHORT_LEASE);
    await worker.kill();
    site.openGate();
    const heir = await site.worker();
    expect(await handle.result).toEqual(squaresTo(40));
    expect(new Set(itemsOf(site.startsOn(heir)))).toEqual(new Set(upTo(10, 30)));
    expect(site.warnings.filter((text) => text.includes(`:${worker.pid}) stopped answering`))).toHaveLength(1);
    await until(async () => (await site.keys()).length === 0);
  });

  it("when a worker is paused past its lease, and wakes to answer for items that run elsewhere", async () => {
    const site = await openSite();
    const { worker, handle } = await midRun(site, SHORT_LEASE);
    worker.signal("SIGSTOP");
    const heir = await site.worker();
    await until(() => site.startsOn(heir).length >= 10);
    // Only the one that was paused finds the gate open at first, so its results come while the items are open.
    heir.signal("SIGSTOP");
    site.openGate();
    worker.signal("SIGCONT");
    await until(() => site.events("end", "abort").filter(({ pid }) => pid === worker.pid).length >= 40);
    heir.signal("SIGCONT");
    expect(await handle.result).toEqual(squaresTo(40));
    expect(handle.stats().nodes.find(({ node }) => node.endsWith("/square"))!.done).toBe(40);
    await until(async () => (await site.keys()).length === 0);
  });

  it("when the only worker is paused past its lease, and aborts its items without failing them", async () => {
    const site = await openSite();
    const { worker, handle } = await midRun(site, SHORT_LEASE);
    worker.signal("SIGSTOP");
    await until(async () => !(await site.keys()).some((key) => key.endsWith(":lock")));
    worker.signal("SIGCONT");
    await until(() => site.events("abort").length >= 10);
    site.openGate();
    expect(await handle.result).toEqual(squaresTo(40));
  });

  it.each([
    ["empty", false],
    ["from an old snapshot", true],
  ])("when Redis restarts %s", async (_, hasSnapshot) => {
    const site = await openSite();
    const { handle } = await midRun(site, { leaseMs: 2000 });
    if (hasSnapshot) await site.ask((client) => client.save());
    await site.redis.process.kill();
    site.openGate();
    await until(() => site.events("end").length >= 40);
    await site.redis.start();
    expect(await handle.result).toEqual(squaresTo(40));
    await until(async () => (await site.keys()).length === 0);
  });

  it("when Redis is flushed", async () => {
    const site = await openSite();
    const { handle } = await midRun(site, { leaseMs: 2000 });
    await site.ask((client) => client.flushall());
    await until(() => site.events("abort").length >= 10);
    site.openGate();
    expect(await handle.result).toEqual(squaresTo(40));
  });

  it("when connections drop, and then nothing runs again", async () => {
    const site = await openSite();
    const { handle } = await midRun(site);
    await site.ask((client) =>
      Promise.all(["pubsub", "normal"].map((type) => client.call("client", "kill", "type", type))),
    );
    site.openGate();
    expect(await handle.result).toEqual(squaresTo(40));
    expect(itemsOf(site.events("start"))).toEqual(upTo(40));
  });

  it("when connections drop with batches and results on their way", async () => {
    const site = await openSite();
    await site.worker();
    const handle = site.start({ count: 8000 }, SHORT_LEASE);
    for (const started of [1, 1000, 3000, 5000]) {
      await site.untilStarted(started);
      await site.ask((client) => client.call("client", "kill", "type", "normal"));
    }
    expect(await handle.result).toEqual(squaresTo(8000));
    await until(async () => (await site.keys()).length === 0);
  });

  it("when the coordinator is killed and resumed, and the workers erase what it left", async () => {
    const site = await openSite();
    await site.worker();
    const input = JSON.stringify({ ...site.files, count: 300, holdFrom: 200, concurrency: 64 });
    const args = [
      "run",
      FLOWS,
      "--input",
      input,
      "--journal",
      join(site.folder, "run.db"),
      "--cluster",
      site.redis.url,
    ];
    const first = command([...args, "--lease", "0.6"]);
    // With 64 places, this item starts only once all before 200 are committed.
    await until(() => site.events("start").some(({ item }) => item === 263));
    await first.kill();
    await until(async () => (await site.keys()).length === 0 && site.events("abort").length > 0);

    const before = site.events("start").length;
    site.openGate();
    const { code, stdout } = await command(args).ended;
    expect([code, JSON.parse(stdout)]).toEqual([0, squaresTo(300)]);
    expect(itemsOf(site.events("start").slice(before))).toEqual(upTo(100, 200));
    expect(await site.keys()).toEqual([]);
  });

  it("when an item keeps killing workers, and it fails alone", async () => {
    const site = await openSite();
    const workers = await Promise.all(upTo(4).map(() => site.worker()));
    const { results, failures } = await site.start({ count: 30, poison: 17, waitMs: 20 }, { leaseMs: 800 }).result;
    expect(results).toEqual(squaresTo(30).results.toSpliced(17, 1));
    expect(failures).toMatchObject([{ input: 17, error: { code: "WORKER_LOST", node: "squares/item/square" } }]);
    expect(workers.filter((worker) => worker.isAlive())).toHaveLength(1);
  });
});
