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
import { freePort, hasRedis, launch } from "./support.js";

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

  it("works over TLS, with a password from the URL or the environment that shows nowhere", async () => {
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
    const [journal, trace] = ["run.db", "trace.json"].map((name) => join(site.folder, name));
    const input = JSON.stringify({ ...site.files, count: 20 });
    const env = {
      NODE_EXTRA_CA_CERTS: cert,
      MILLRACE_CLUSTER: url.replace("//", `//:${encodeURIComponent(PASSWORD)}@`),
    };
    const { stdout, stderr } = await command(
      ["run", FLOWS, "--input", input, "--journal", journal, "--trace", trace, "-v"],
      env,
    ).ended;
    expect(JSON.parse(stdout)).toEqual(squaresTo(20));
    const written = [journal, trace].map((file) => readFileSync(file, "latin1"));
    expect([stderr, worker.heard.stderr, ...written].join()).not.toContain("s3cret");
  });
});
