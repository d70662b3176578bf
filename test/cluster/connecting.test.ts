import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { run } from "millrace";
import { describe, expect, it } from "vitest";
import { scratchFolder } from "../conformance/modes.js";
import { failureOf } from "../conformance/trial.js";
import squares from "./fixtures/flows.js";
import { command, FLOWS, openSite, squaresTo } from "./site.js";
import { freePort, hasRedis, launch, until } from "./support.js";

const PASSWORD = "s3cret/p@ss";
const failureWith = (cluster: unknown) => failureOf(run<any, any>(squares as any, { count: 1 }, { cluster } as any));
const whole = (error: unknown) => inspect(error, { depth: Infinity, showHidden: true });

describe("a cluster that cannot be used", () => {
  it.each([
    "localhost:6379",
    "http://127.0.0.1",
    "redis://:s3cret/p@ss@127.0.0.1",
    "redis://user:1/s3cret@127.0.0.1",
    "redis://user:1#s3cret@127.0.0.1",
    "redis://:s3cret%@127.0.0.1",
    null,
    { host: "127.0.0.1" },
  ])("is refused for the URL %j, which is not repeated", async (cluster) => {
    const error = await failureWith(cluster);
    expect(error).toMatchObject({ code: "INVALID_OPTION", message: expect.stringContaining("redis://HOST:PORT") });
    expect(whole(error)).not.toContain("s3cret");
  });

  it("is refused for a bad option", async () => {
    const url = `redis://127.0.0.1:${await freePort()}`;
    expect((await failureWith({ url, leaseMs: 0 })).message).toContain("leaseMs must be");
    expect((await failureWith({ url, lease: 500 })).message).toContain('no option "lease"');
  });

  it("says that there is no server", async () => {
    const url = `redis://127.0.0.1:${await freePort()}`;
    const message = `Cannot use Redis at ${url}: connect ECONNREFUSED ${url.slice(8)}. Check the URL, and that the server is running`;
    expect(await failureWith(url)).toMatchObject({ code: "CLUSTER_FAILED", message });
    expect(await command(["worker", FLOWS, "--cluster", url]).ended).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(message),
    });
  });

  it("gives the install command if BullMQ is missing", async () => {
    const root = fileURLToPath(new URL("../..", import.meta.url));
    const copy = scratchFolder();
    for (const name of ["dist", "package.json"]) cpSync(join(root, name), join(copy, name), { recursive: true });
    cpSync(FLOWS, join(copy, "flows.js"));
    mkdirSync(join(copy, "node_modules"));
    for (const name of readdirSync(join(root, "node_modules"))) {
      if (name !== "bullmq") symlinkSync(join(root, "node_modules", name), join(copy, "node_modules", name));
    }
    const args = [
      join(copy, "dist/cli.js"),
      "run",
      join(copy, "flows.js"),
      "--cluster",
      `redis://127.0.0.1:${await freePort()}`,
    ];
    expect((await launch(process.execPath, args).ended).stderr).toContain("npm install bullmq ioredis");
  });
});

describe.skipIf(!hasRedis)("connecting (redis-server)", () => {
  it("says that the password is wrong or missing, and shows none", async () => {
    const { redis } = await openSite((port) => ({ port, requirepass: PASSWORD }));
    const wrong = await failureWith(redis.url.replace("//", "//:s3cret-too@"));
    expect(wrong).toMatchObject({
      code: "CLUSTER_FAILED",
      message: expect.stringContaining("Check the user and the password"),
    });
    expect(whole(wrong)).not.toContain("s3cret");
    expect((await failureWith(redis.url)).message).toContain("MILLRACE_CLUSTER_PASSWORD");
  });

  it("says what is wrong with a server that lacks the database, evicts keys or is full", async () => {
    const site = await openSite((port) => ({ port, maxmemory: "50mb", "maxmemory-policy": "volatile-lru" }));
    expect((await failureWith(`${site.redis.url}/99`)).message).toContain("DB index is out of range");
    expect((await failureWith(site.redis.url)).message).toContain("Set its maxmemory-policy to noeviction");
    await site.ask((client) => client.config("SET", "maxmemory-policy", "noeviction"));
    await site.ask((client) => client.config("SET", "maxmemory", "1"));
    expect((await failureWith(site.redis.url)).message).toContain("Raise its maxmemory");
  });

  it("says that a replica, or a node of Redis Cluster, will not do", async () => {
    const [primary, busPort] = await Promise.all([openSite(), freePort()]);
    const [replica, node] = await Promise.all([
      openSite(),
      openSite((port) => ({ port, "cluster-enabled": "yes", "cluster-port": busPort })),
    ]);
    await replica.ask((client) => client.replicaof("127.0.0.1", primary.redis.port));
    expect((await failureWith(replica.redis.url)).message).toContain("it is a replica. Give the address of a single");
    expect((await failureWith(node.redis.url)).message).toContain("cluster mode. Give the address of a single");
  });

  it("names the rights that a user lacks, and needs no more than those", async () => {
    const site = await openSite();
    const allow = (rights: string) => site.ask((client) => client.call("acl", "setuser", "mill", ...rights.split(" ")));
    const url = site.redis.url.replace("//", "//mill:race@");
    await allow("on >race ~other:* &* +@all");
    const [, rights] = (await failureWith(url)).message.split("Give the user these rights: ");
    await allow(`reset on >race ${rights}`);
    await site.worker([], { url });
    expect(await site.start({ count: 3000 }, { url }).result).toEqual(squaresTo(3000));
    expect(await site.keys()).toEqual([]);
  });

  it("fails a run, and leaves nothing, when the server fills up under it", async () => {
    const site = await openSite();
    await site.worker();
    const handle = site.start({ count: 5, holdFrom: 0 }, {}, { graceMs: 0 });
    await site.untilStarted(5);
    await site.ask((client) => client.config("SET", "maxmemory", "1"));
    site.openGate();
    expect((await failureOf(handle.done)).message).toContain("Raise its maxmemory");
    expect(await site.keys()).toEqual([]);
  });

  it("shares two connections among a process's runs, and closes them after the last", async () => {
    const site = await openSite();
    const worker = await site.worker();
    const handles = [1, 2, 3].map((offset) => site.start({ count: 1, holdFrom: 0, offset }));
    await site.untilStarted(3);
    const clients = async () =>
      String(await site.ask((client) => client.client("LIST")))
        .trim()
        .split("\n");
    // Those of the worker, of the runs, and the one that asks. BullMQ's own have names.
    expect((await clients()).filter((line) => line.includes(" name= "))).toHaveLength(5);
    site.openGate();
    expect(await Promise.all(handles.map(({ result }) => result))).toEqual([1, 2, 3].map((n) => squaresTo(1, n)));
    const connections = async () =>
      /total_connections_received:(\d+)/.exec(await site.ask((client) => client.info()))![1];
    const before = Number(await connections());
    for (const count of [1, 2, 3]) expect(await site.start({ count }).result).toEqual(squaresTo(count));
    // Two for the runs, at most one a run for the worker to block on, and the one that asks.
    expect(Number(await connections()) - before).toBeLessThanOrEqual(6);
    await worker.kill();
    await until(async () => (await clients()).length === 1);
  });

  it("gives up on a server that stays away", async () => {
    const site = await openSite();
    const worker = await site.worker();
    const handle = site.start({ count: 5, holdFrom: 0 }, { waitMs: 2500, leaseMs: 1000 });
    await site.untilStarted(5);
    await site.redis.process.kill();
    expect(await failureOf(handle.result)).toMatchObject({
      code: "CLUSTER_FAILED",
      message: expect.stringContaining("cannot be reached"),
    });
    expect(site.warnings.join()).toContain("Waiting up to 2.5 s");
    await worker.kill();
    await site.redis.start();
    // Longer than any pause between attempts to reconnect. The one client is that which asks.
    await setTimeout(1200);
    expect(await site.ask((client) => client.info("clients"))).toContain("connected_clients:1\r");
  });

  it("works over TLS, with a password from the URL or the environment", async () => {
    const [key, cert] = ["key.pem", "cert.pem"].map(
      (
        (folder) => (name: string) =>
          join(folder, name)
      )(scratchFolder()),
    );
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test";
    execFileSync(
      "openssl",
      [...request.split(" "), "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert],
      { stdio: "ignore" },
    );
    const tls = { "tls-cert-file": cert, "tls-key-file": key, "tls-auth-clients": "no" };
    const site = await openSite((port) => ({ port: 0, "tls-port": port, ...tls, requirepass: PASSWORD }));
    const url = `rediss://127.0.0.1:${site.redis.port}/3`;
    expect((await failureWith(url)).message).toContain("NODE_EXTRA_CA_CERTS");
    expect((await failureWith(site.redis.url)).message).toContain("rediss://");

    const worker = await site.worker([], {
      url,
      env: { NODE_EXTRA_CA_CERTS: cert, MILLRACE_CLUSTER_PASSWORD: PASSWORD },
    });
    const input = JSON.stringify({ ...site.files, count: 20 });
    const env = {
      NODE_EXTRA_CA_CERTS: cert,
      MILLRACE_CLUSTER: url.replace("//", `//:${encodeURIComponent(PASSWORD)}@`),
    };
    const { stdout } = await command(["run", FLOWS, "--input", input], env).ended;
    expect(JSON.parse(stdout)).toEqual(squaresTo(20));
    expect(worker.heard.stderr).toContain(`is ready at ${url},`);
  });

  it("never shows the password, even of a run that fails on it", async () => {
    const site = await openSite((port) => ({ port, requirepass: PASSWORD }));
    const url = site.redis.url.replace("//", `//:${encodeURIComponent(PASSWORD)}@`);
    const worker = await site.worker([], { url });
    const [journal, trace] = ["run.db", "trace.json"].map((name) => join(site.folder, name));
    const input = JSON.stringify({ ...site.files, count: 20, holdFrom: 10 });
    const watched = ["--journal", journal, "--trace", trace, "-v", "--ui", "0"];
    const coordinator = command(["run", FLOWS, "--input", input, "--cluster", url, "--wait", "1", ...watched]);
    await site.untilStarted(20);
    const page = await fetch(`${/http:\S+\//.exec(coordinator.heard.stderr)![0]}events`);
    await site.ask(async (client) => {
      await client.config("SET", "requirepass", "another");
      for (const type of ["pubsub", "normal"]) await client.call("client", "kill", "type", type);
    }, url);

    const accounts = [
      await page.text(),
      (await coordinator.ended).stderr,
      readFileSync(journal, "latin1"),
      (await command(["status", journal, "--json"]).ended).stdout,
    ];
    for (const account of accounts) expect(account).toContain("WRONGPASS");
    const others = [readFileSync(trace, "utf8"), coordinator.heard.stdout, worker.heard.stderr];
    expect([...accounts, ...others].join()).not.toMatch(/s3cret|\[ioredis\]/);
  });
});
