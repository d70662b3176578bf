import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { run } from "millrace";
import { describe, expect, it } from "vitest";
import { failureOf } from "../conformance/trial.js";
import { node, scratch } from "../offload/scratch.js";
import { patient, sized, wide } from "./fixtures/flows.js";
import { command, fixture, FLOWS, openSite, squaresTo } from "./site.js";
import { hasRedis, until } from "./support.js";

describe.skipIf(!hasRedis)("workers (redis-server; also the conformance suite on a cluster)", () => {
  it("serve runs side by side without mixing them, close their resources, and leave nothing in Redis", async () => {
    const site = await openSite();
    await site.worker();
    const offsets = [0.25, 0.5];
    const results = await Promise.all(offsets.map((offset) => site.start({ count: 500, offset, uses: true }).result));
    expect(results).toEqual(offsets.map((offset) => squaresTo(500, offset)));
    expect(
      site
        .events("open", "close")
        .map(({ kind }) => kind)
        .sort(),
    ).toEqual(["close", "close", "open", "open"]);
    expect(await site.keys()).toEqual([]);

    const error = await failureOf(site.start({ count: 1, uses: true, failsToClose: true }).done);
    expect(error.message).toBe('resource "connection" did not close: still busy');
  });

  it("keep a thread for the next run, unless a function may still be running on it", async () => {
    const site = await openSite();
    await site.worker();
    expect(await site.start({ count: 1, offset: 1 }).result).toEqual(squaresTo(1, 1));
    const handle = site.start({ count: 1, waitMs: 600_000 }, {}, { graceMs: 0 });
    await site.untilStarted(2);
    handle.cancel();
    await failureOf(handle.done);
    expect(await site.start({ count: 1, offset: 3 }).result).toEqual(squaresTo(1, 3));
    const [first, second, third] = site.events("start").map(({ thread }) => thread);
    expect([second === first, third === first]).toEqual([true, false]);
  });

  it("carry large values and logs", async () => {
    const site = await openSite();
    await site.worker();
    const items = [Buffer.alloc(6_000_000, 7), ...Array.from({ length: 40 }, (_, n) => Buffer.alloc(100_000, n))];
    const logs: unknown[] = [];
    const options = { cluster: site.redis.url, observer: { onLog: (entry: unknown) => void logs.push(entry) } };
    const results = await run<any, Buffer[]>(wide as any, { items }, options);
    expect(Buffer.concat(results).equals(Buffer.concat(items))).toBe(true);
    expect(logs).toContainEqual({ level: "info", node: "wide/item/echo", message: "echo", data: { size: 6_000_000 } });
    expect(logs.filter((entry: any) => entry.message === "echo")).toHaveLength(41);
  });

  it("fail an item alone if its input or its result is past the limit", async () => {
    const site = await openSite();
    await site.worker();
    const small = Array.from({ length: 200 }, () => 1);
    const items = [...small, Buffer.alloc(260 * 2 ** 20), 259 * 2 ** 20, ...small];
    const { results, failures } = await run<any, any>(sized as any, { items }, { cluster: site.redis.url });
    expect(results).toEqual([...small, ...small].map((size) => Buffer.alloc(size)));
    expect(failures.map(({ error }: any) => `${error.code} ${error.message}`).sort()).toEqual([
      expect.stringMatching(/^NOT_SERIALIZABLE sized.item.make: its input takes 260 MB, .* up to 256 MB/),
      expect.stringMatching(/^NOT_SERIALIZABLE sized.item.make: its result takes 259 MB, .* up to 256 MB/),
    ]);
  });

  it("keep the class of an error that retry.when tests, though no module exports it", async () => {
    const site = await openSite();
    await site.worker();
    expect(await run<any, any>(patient as any, 0, { cluster: site.redis.url })).toBe(3);
  });

  it("hand back the rest of a batch whose results turn out large", async () => {
    const site = await openSite();
    const file = fileURLToPath(new URL("../offload/fixtures/growing.js", import.meta.url));
    await site.worker(["--threads", "2"], { file });
    const { bytes, peakMb } = JSON.parse((await node([file, site.redis.url])).stdout);
    expect(bytes).toBe(1.5e9);
    expect(peakMb).toBeLessThan(600);
  });

  it("take exactly what they say they can, from the moment they join", async () => {
    const site = await openSite();
    const first = await site.worker(["--concurrency", "50"]);
    const handle = site.start({ count: 400, holdFrom: 0 });
    await site.untilStarted(50);
    const second = await site.worker(["--concurrency", "40"]);
    await site.untilStarted(90);
    expect([site.startsOn(first).length, site.startsOn(second).length]).toEqual([50, 40]);
    site.openGate();
    expect(await handle.result).toEqual(squaresTo(400));
  });

  it("use all their threads, and keep their leases while steps block them", async () => {
    const site = await openSite();
    await site.worker(["--threads", "2"]);
    expect(await site.start({ count: 2, spinMs: 2000 }, { leaseMs: 1500 }).result).toEqual(squaresTo(2));
    expect(site.events("start", "end").map(({ kind }) => kind)).toEqual(["start", "start", "end", "end"]);
  });

  it("drain on SIGTERM: they finish what they have, take no more, and nothing runs twice", async () => {
    const site = await openSite();
    const leaver = await site.worker(["--concurrency", "4"]);
    const handle = site.start({ count: 100, holdFrom: 0 });
    await site.untilStarted(4);
    leaver.signal("SIGTERM");
    await leaver.says("Finishing");
    await site.worker();
    site.openGate();
    expect((await leaver.ended).code).toBe(0);
    expect(await handle.result).toEqual(squaresTo(100));
    expect(site.events("start")).toHaveLength(100);
    expect(site.startsOn(leaver).length).toBeLessThan(8);
    expect(site.warnings).toEqual([]);
  });

  it("with another structure take no work, and say why on both sides", async () => {
    const site = await openSite();
    const stranger = await site.worker([], { file: fixture("changed.js") });
    const handle = site.start({ count: 50 });
    const why = /differs from the one being run: the worker has ".*cube.*" where the run has ".*square.*"/;
    await until(() => why.test(stranger.heard.stderr) && why.test(site.warnings.join()));
    await site.worker();
    expect(await handle.result).toEqual(squaresTo(50));
  });

  it("take no work once their file has been edited, rather than give the old results", async () => {
    const site = await openSite();
    const file = join(site.folder, "flows.js");
    const text = readFileSync(FLOWS, "utf8");
    writeFileSync(file, text.replace("n * n", "n + n"));
    await site.worker([], { file });
    writeFileSync(file, text);
    const handle = site.start({ count: 5 });
    await until(() => site.warnings.join().includes("flows.js has changed since it was imported"));
    await site.worker([], { file });
    expect(await handle.result).toEqual(squaresTo(5));
  });

  it.each([FLOWS, undefined])(
    "take no work from a run whose copy of their file has another text (%#)",
    async (module) => {
      const site = await openSite();
      const file = join(site.folder, "flows.js");
      writeFileSync(file, readFileSync(FLOWS, "utf8").replace("n * n", "n + n"));
      await site.worker([], { file });
      const handle = site.start({ count: 5 }, {}, { module });
      await until(() => site.warnings.join().includes("flows.js is not the same as the run's"));
      await site.worker();
      expect(await handle.result).toEqual(squaresTo(5));
    },
  );

  it.each([
    ["lib/deep.ts", 'import "./lib/near.js";', { "lib/near.ts": 'export * from "./deep.js";' }],
    ["lib/deep.mjs", 'export const later = () => import("./lib/deep.mjs");', {}],
    ["lib/by-template.mjs", "export const later = (name) => import(`./lib/${name}.mjs`);", {}],
    ["lib/by-name.mjs", "export const later = (name) => import(name);", { "package.json": "{}" }],
    ["node_modules/patched/index.js", 'import "patched";', {}],
    ["lib/deep.cjs", 'import "./lib/near.cjs";', { "lib/near.cjs": 'require("./deep.cjs");' }],
  ])("take no work if they loaded another version of %s, which the flow file imports", async (deep, head, files) => {
    const site = await openSite();
    const project = (version: string) =>
      scratch({ "flows.mjs": `${head}\n${readFileSync(FLOWS, "utf8")}`, [deep]: `// ${version}`, ...files });
    const [old, current] = [project("old"), project("new")];
    const input = [`trace=${site.files.trace}`, "count=5"];
    await site.worker([], { file: join(old, "flows.mjs") });
    const coordinator = command(["run", join(current, "flows.mjs"), ...input, "--cluster", site.redis.url]);
    await coordinator.says(`its ${deep} is not the same as the run's`);
    expect(site.events("start")).toEqual([]);

    writeFileSync(join(old, deep), "// new");
    const again = command(["run", join(old, "flows.mjs"), ...input, "--cluster", site.redis.url]);
    await again.says(`${deep} has changed since it was imported`);
    await site.worker([], { file: join(old, "flows.mjs") });
    await site.untilStarted(10);
  });

  it("take no work if they have another version of a package, however deep", async () => {
    const site = await openSite();
    const project = (version: string) =>
      scratch({
        "flows.mjs": `import "near";\n${readFileSync(FLOWS, "utf8")}`,
        "node_modules/near/package.json":
          '{ "exports": { "import": "./a.mjs" }, "dependencies": { "@far/deep": "*" } }',
        "node_modules/near/a.mjs": "",
        "node_modules/@far/deep/package.json": JSON.stringify({ version }),
      });
    await site.worker([], { file: join(project("1.0.0"), "flows.mjs") });
    const input = [`trace=${site.files.trace}`, "count=5", "--cluster", site.redis.url];
    const coordinator = command(["run", join(project("1.0.1"), "flows.mjs"), ...input]);
    await coordinator.says("its package @far/deep is not the same as the run's");
    await site.worker([], { file: join(project("1.0.1"), "flows.mjs") });
    await site.untilStarted(5);
  });

  it("are missed with a clear message, and a run that waits for them can be cancelled", async () => {
    const site = await openSite();
    expect(await failureOf(site.start({ count: 5 }, { waitMs: 100, leaseMs: 500 }).result)).toMatchObject({
      code: "CLUSTER_FAILED",
      message: `Gave up after 100 ms. No worker takes the flow "squares". Start one with: millrace worker FLOW --cluster ${site.redis.url}`,
    });
    const handle = site.start({ count: 5 });
    await until(async () => (await site.keys()).some((key) => key.endsWith(":wait")));
    handle.cancel();
    expect(await failureOf(handle.done)).toMatchObject({ code: "CANCELLED" });
    expect(await site.keys()).toEqual([]);
  });

  it("need not be there for an abandoned run to expire", async () => {
    const site = await openSite();
    const coordinator = command([
      "run",
      FLOWS,
      "count=5",
      "--cluster",
      site.redis.url,
      "--lease",
      "0.2",
      "--wait",
      "50",
    ]);
    const expires = async (key: string) => key.endsWith(":wait") && (await site.ask((client) => client.pttl(key))) > 0;
    await until(async () => (await Promise.all((await site.keys()).map(expires))).includes(true));
    await coordinator.kill();
    await until(async () => (await site.keys()).length === 0);
  });

  it("erase, as they start, what a dead run wrote after its last heartbeat, and nothing else", async () => {
    const site = await openSite();
    await site.ask((client) => client.mset("millrace:00112233aabbccdd:b1", "", "millrace:cafe-menu", ""));
    await site.worker();
    await until(async () => (await site.keys()).length === 1);
    expect(await site.keys()).toEqual(["millrace:cafe-menu"]);
  });
});
