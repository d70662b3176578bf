import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { request, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { describe, expect, test, vi } from "vitest";
import { CLI, flowFile, launch, millrace, scratch } from "../cli/support.js";
import { ORDERS, release, serve } from "./support.js";

async function open(url: string, options: object = {}) {
  const [response] = await once(request(url, { agent: false, ...options }).end(), "response");
  return response as IncomingMessage;
}

const GATED = `import { existsSync } from "node:fs";
  const gated = flow("job").step("gate", async () => { while (!existsSync("go")) await sleep(10); });
  const range = (length) => () => Array.from({ length }, (_, n) => n);`;

/** Runs a flow whose first step waits for a page, and gives every update that the page is sent. */
async function updatesOf(body: string) {
  const folder = scratch(flowFile(GATED + body));
  const { url, ended } = await serve(folder, "run", "f.ts", "--ui", "0");
  const stream = await open(`${url}events`);
  release(folder);
  const sent = await text(stream);
  const events = (name: string) =>
    [...sent.matchAll(new RegExp(`^event: ${name}\\ndata: (.*)`, "gm"))].map(([, data]) => JSON.parse(data));
  return { run: events("run")[0], updates: events("update"), ...(await ended) };
}

describe("the inspector's server", () => {
  test("answers only requests to read, from its own page", async () => {
    const { url } = await serve(scratch(), "run", ORDERS, "--ui", "0");
    const status = async (path: string, options?: object) =>
      (await open(url, { path: new URL(url).pathname + path.slice(1), ...options })).destroy().statusCode;
    for (const path of ["/", "/events", `/${"0".repeat(32)}/events`]) expect(await status("", { path })).toBe(403);
    for (const host of ["localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:4680"]) {
      expect(await status("/", { headers: { host } }), host).toBe(200);
    }
    for (const host of ["example.com", "localhost.example.com", "127.0.0.1.example.com:80", "x@localhost"]) {
      for (const path of ["/", "/events"]) expect(await status(path, { headers: { host } }), host).toBe(403);
    }
    expect(await status("/events", { headers: { origin: "http://example.com" } })).toBe(403);
    for (const method of ["POST", "PUT", "DELETE"]) expect(await status("/events", { method })).toBe(405);
    for (const path of ["/../cli.js", "/%2e%2e/cli.js", "//", "/%"]) expect(await status(path), path).toBe(404);
    expect((await open(url)).headers["content-security-policy"]).toContain("default-src 'self'");
  });

  test("keeps the first and the latest of a flood of failures, and the one that stops the run", async () => {
    const { updates, code } = await updatesOf(`
      const fail = node("fail", async (n) => { if (n === 19_999) await sleep(150); throw new Error("no " + n); });
      export default gated.mapJoin(range(20_000), fail, { into: count(), onError: count() })
        .step("last", () => { throw new Error("the end"); });`);
    const last = updates.at(-1);
    const sent = new Map(updates.flatMap(({ added }) => added).map((failure) => [failure.id, failure]));
    const inputs = last.kept.map((id: number) => sent.get(id).input);
    expect({ code, state: last.state, count: last.failureCount }).toEqual({ code: 1, state: "failed", count: 20_001 });
    expect(inputs).toHaveLength(101);
    expect([inputs[0], inputs[49], inputs[99]]).toEqual(["0", "49", "19999"]);
    expect(sent.get(last.kept.at(-1))).toMatchObject({ node: "job/last", handled: false });
  });

  test("lists the failing nodes of a flow that is too large to draw", async () => {
    const { run, updates } = await updatesOf(`
      export default range(5000)().reduce((all, n) => all.step("s" + n, () => n), gated)
        .step("last", () => { throw new Error("the end"); });`);
    expect(run.drawing).toContain("5002 nodes");
    const { stats, omittedNodes } = updates.at(-1);
    expect(stats.nodes.length + omittedNodes).toBe(5002);
    expect(omittedNodes).toBeGreaterThan(3990);
    expect(stats.nodes.at(-1)).toMatchObject({ node: "job/last", failed: 1 });
  });

  test("tells an open page that its run is stuck", async () => {
    const folder = scratch(flowFile(`${GATED} export default gated.step("never", () => new Promise(() => {}));`));
    const { url } = await serve(folder, "run", "f.ts", "--ui", "0");
    let said = "";
    (await open(`${url}events`)).on("error", () => {}).on("data", (more) => (said += more));
    release(folder);
    await expect.poll(() => said, { timeout: 30_000 }).toContain("job/never: stuck");
  });
});

describe("millrace run --ui", () => {
  test("ends with the run in a script, though a page is open", async () => {
    const folder = scratch();
    const { url, ended } = await serve(folder, "run", ORDERS, "--ui", "0");
    (await open(`${url}events`)).on("error", () => {}).pause();
    release(folder);
    const { code, stdout } = await ended;
    expect([code, JSON.parse(stdout)]).toEqual([0, { results: 90, failures: 10 }]);
  });

  test("takes a pair after it for input, and says its address in a JSON log", async () => {
    const folder = scratch(flowFile(`export default flow("echo").step("say", ({ word }) => ({ word }));`));
    const { stdout, stderr } = await millrace(folder, "run", "f.ts", "--log-format", "json", "--ui", "word=hello");
    expect(JSON.parse(stdout)).toEqual({ word: "hello" });
    expect(JSON.parse(stderr.split("\n")[0]).url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\w{32}\/$/);
  });

  test("refuses a port that is taken, or is none, before anything runs", async () => {
    const { port } = new URL((await serve(scratch(), "run", ORDERS, "--ui", "0")).url);
    const taken = await millrace(scratch(), "run", ORDERS, "--ui", port);
    expect(taken).toMatchObject({ code: 2, stderr: expect.stringContaining(`Port ${port} is in use`) });
    const wrong = await millrace(scratch(), "run", ORDERS, "--ui", "70000");
    expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining("must be a port") });
  });

  const hasScript = /util-linux/.test(String(spawnSync("script", ["-V"]).stdout));
  test.skipIf(!hasScript)("stays after a short run on a terminal until Ctrl-C, and keeps its exit code", async () => {
    const command = `exec "${process.execPath}" "${CLI}" run "${ORDERS}" fatal=1 --ui 0`;
    const { child, ended } = launch(scratch({ go: "" }), "script", ["-qec", command, "/dev/null"], { CI: "" });
    let screen = "";
    child.stdout.on("data", (more) => (screen += more));
    const url = await vi.waitUntil(() => /stays at (\S+)/.exec(screen)?.[1], { timeout: 30_000 });
    const sent = text(await open(`${url}events`));
    child.stdin.write("\x03");
    expect(await sent).toContain('"state":"failed"');
    expect((await ended).code).toBe(1);
  });
});

describe("millrace inspect", () => {
  test.each([
    ["missing.db", "there is no journal"],
    ["notes.txt", "notes.txt"],
  ])("refuses %s", async (file, message) => {
    const { code, stderr } = await millrace(scratch({ "notes.txt": "not a journal" }), "inspect", file, "--port", "0");
    expect(code).toBe(2);
    expect(stderr).toContain(message);
  });
});
