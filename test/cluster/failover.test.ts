import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";
import { setTimeout } from "node:timers/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { openSite, squaresTo } from "./site.js";
import { hasRedis, until } from "./support.js";

/** Stands for a name in the DNS: new connections go where it points, and old ones stay where they are. */
async function openName(port: number) {
  const sockets = new Set<Socket>();
  const name = { port, url: "" };
  const server = createServer((near) => {
    const far = connect(name.port, "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from.setNoDelay());
      from.on("error", () => {}).on("close", () => to.destroy());
      from.pipe(to);
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => (sockets.forEach((socket) => socket.destroy()), void server.close()));
  name.url = `redis://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return name;
}

/** A run with ten items under way, on a primary that has a replica. */
async function midRun(leaseMs: number) {
  const [site, heir] = await Promise.all([openSite((port) => ({ port, "repl-diskless-sync-delay": 0 })), openSite()]);
  await heir.ask((client) => client.replicaof("127.0.0.1", site.redis.port));
  const name = await openName(site.redis.port);
  const worker = await site.worker([], { url: name.url });
  await until(async () => (await heir.ask((client) => client.info("replication"))).includes("master_link_status:up"));
  const handle = site.start({ count: 40, holdFrom: 30 }, { url: name.url, leaseMs });
  await until(() => site.events("start").length >= 40 && site.events("end").length >= 30);
  return { site, heir, name, worker, handle };
}

describe.skipIf(!hasRedis)("a run follows a failover (redis-server)", () => {
  it("in which the old primary stays up as a replica, and then settles down", async () => {
    const { site, heir, name, handle } = await midRun(1000);
    name.port = heir.redis.port;
    await site.ask((client) => client.call("failover"));
    await until(() => site.warnings.join().includes("failed over"));
    // Workers erase a run whose coordinator has not listened on their server for a lease.
    await setTimeout(2000);
    site.openGate();
    expect(await handle.result).toEqual(squaresTo(40));
    expect(site.warnings.filter((text) => text.startsWith("Redis"))).toHaveLength(1);
    await until(async () => (await heir.keys()).length === 0);
  });

  it("in which the old primary falls silent, with its sockets open and its last writes lost", async () => {
    const { site, heir, name, worker, handle } = await midRun(2000);
    await heir.ask((client) => client.replicaof("NO", "ONE"));
    site.redis.process.signal("SIGSTOP");
    name.port = heir.redis.port;
    site.openGate();
    expect(await handle.result).toEqual(squaresTo(40));
    await until(async () => (await heir.keys()).length === 0);
    expect(worker.heard.stderr).not.toContain("ioredis");
  });
});
