import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { flow, run } from "millrace";
import { describe, expect, it } from "vitest";
import { flowFile, launch, millrace, scratch, startMillrace } from "../cli/support.js";
import { gate, HOUR, reaches, site, stopClock, until } from "./support.js";

describe("millrace serve", () => {
  const nightly = flowFile(`import { appendFileSync, existsSync } from "node:fs";
    export default flow("nightly")
      .step("first", async ({ name }, { log }) => {
        log("in first");
        while (!existsSync("go")) await sleep(5);
        appendFileSync("steps", "first " + name + ",");
      })
      .step("second", () => { appendFileSync("steps", "second,"); throw new RangeError("no rates"); });`);
  const args = ["serve", "f.ts", "--journal", "j.db", "--every"];

  it.skipIf(process.platform === "win32")(
    "drains on SIGTERM, goes on at the next start, and outlives a failure",
    async () => {
      const folder = scratch(nightly);
      const first = startMillrace(folder, ...args, "* * * * * *", "--timezone", "Asia/Tokyo", "name=ann");
      await first.said("in first");
      first.child.kill("SIGTERM");
      await first.said("Letting running steps finish");
      writeFileSync(join(folder, "go"), "");
      expect((await first.ended).code).toBe(0);
      expect(readFileSync(join(folder, "steps"), "utf8")).toBe("first ann,");

      const second = startMillrace(folder, ...args, "0 0 29 2 *", "--ui", "name=bob", "--ui", "0");
      await second.said("next due at");
      second.child.kill("SIGINT");
      const { code, stderr } = await second.ended;
      expect([code, readFileSync(join(folder, "steps"), "utf8")]).toEqual([0, "first ann,second,"]);
      expect(stderr).toMatch(/Inspector: http.*RangeError: no rates.*f\.ts:\d+.*scheduled \S+ has failed/s);
    },
  );

  it.each([
    [["daily"], "is no schedule"],
    [["0 3 * * *", "--timezone", "Mars"], "is no schedule"],
    [["0 3 * * *", "name"], "Expected key=value"],
  ])("refuses %j", async (more, says) => {
    expect(await millrace(scratch(nightly), ...args, ...more)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(says),
    });
  });
});

it("millrace status lists a service's flows a page at a time, and says what each waits for", async () => {
  const { deploy, folder } = site();
  stopClock(0);
  const held = gate();
  const order = flow<any>("order")
    .step("check", (given) => (given.how === "fail" ? Promise.reject(new Error("no stock")) : given))
    .waitFor("approval", { timeoutMs: HOUR })
    .sleep("cool off", (how: any) => (how === "nap" ? 2 * HOUR : 0))
    .step("ship", (how) => (how === "hold" ? held.step(how) : how));
  const service = await deploy(order);
  const states = { "it's\u001b": "waiting", fail: "failed", nap: "sleeping", hold: "running", fine: "done" } as const;
  for (const [id, state] of Object.entries(states)) {
    await service.start({ how: id, password: "hunter2" }, { id });
    if (state !== "waiting" && state !== "failed") await service.signal(id, "approval", id);
    await reaches(service, id, state);
  }
  await until(() => held.entered.length > 0);
  const status = (...args: string[]) => millrace(folder, "status", "flows.db", ...args);
  await run(
    flow("f").step("x", () => 1),
    0,
    { journal: join(folder, "run.db") },
  );
  const [page, next, failed, one, running, ...wrong] = await Promise.all([
    status("--limit", "3"),
    status("--after", "nap", "--json"),
    status("--state", "failed", "--json"),
    status("--id", "fine"),
    status("--id", "hold", "--json"),
    status("--id", "nobody"),
    status("--state", "open"),
    millrace(folder, "status", "run.db", "--id", "A"),
  ]);
  expect(page.stdout.split("\n").map((line) => line.replace(/ {2,}/g, " | "))).toEqual([
    "order: serving",
    "1 running, 1 sleeping, 1 waiting, 1 done, 1 failed",
    "",
    expect.stringMatching(
      /^it's\\\w+ \| waiting \| 1970-01-01T00:00:00Z \| for the signal "approval" at order\/approval until 1970-01-01T01:00:00Z$/,
    ),
    "fail | failed | 1970-01-01T00:00:00Z | order/check: no stock",
    "nap | sleeping | 1970-01-01T00:00:00Z | asleep at order/cool off until 1970-01-01T02:00:00Z",
    "",
    "For the next page, add: --after 'nap'",
    "",
  ]);
  expect(JSON.parse(next.stdout).flows).toMatchObject([{ id: "hold" }, { id: "fine" }]);
  expect(JSON.parse(failed.stdout).flows).toMatchObject([{ id: "fail", problem: "order/check: no stock" }]);
  expect(one.stdout).toMatch(/^fine: done since .*\nInput: .*fine.*\nResult: 'fine'\n$/);
  expect(JSON.parse(running.stdout)).toMatchObject({ state: "running", at: ["order/ship"] });
  expect(one.stdout + running.stdout).not.toContain("hunter2");
  expect(wrong.map(({ stderr }) => stderr)).toEqual(
    ["no flow has the id", "must be one of", "holds a run"].map((text) => expect.stringContaining(text)),
  );
});

it("millrace graph draws distinct, waitFor and sleep as marked steps", async () => {
  const folder = scratch(
    flowFile(`export default flow("f").distinct("once", (n) => n).waitFor("approval").sleep("nap", 5);`),
  );
  const { stdout } = await millrace(folder, "graph", "f.ts", "--format", "mermaid");
  expect(stdout.match(/n\d+\[.*\]/g)).toEqual(
    [/once.*distinct/, /approval.*waitFor/, /nap.*sleep/].map((label) => expect.stringMatching(label)),
  );
  expect(stdout.match(/-->/g)).toHaveLength(2);
});

it.skipIf(process.platform === "win32")(
  "the orders example starts, approves, looks up and cancels, through a kill",
  async () => {
    const folder = scratch();
    const root = resolve(import.meta.dirname, "../..");
    const { default: ts } = await import("typescript");
    const source = readFileSync(join(root, "examples/orders-service.ts"), "utf8");
    const script = ts.transpile(source, { target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.ES2022 });
    async function open() {
      const server = launch(root, process.execPath, [
        "--input-type=module",
        "-e",
        script,
        "example",
        join(folder, "orders.db"),
        "0",
      ]);
      const url = await new Promise<string>((heard) => server.child.stdout.once("data", (line) => heard(line.trim())));
      const ask = async (method: string, path: string, body?: unknown) => {
        const response = await fetch(`${url}/${path}`, {
          method,
          body: typeof body === "string" ? body : JSON.stringify(body),
        });
        return { status: response.status, ...((await response.json()) as any) };
      };
      return { ...server, ask };
    }
    const first = await open();
    const lamp = { item: "lamp", cents: 4900 };
    const statuses = [];
    for (const [id, body] of [
      ["A7", lamp],
      ["A7", lamp],
      ["B%2F8", lamp],
      ["C", { item: "lamp" }],
      ["C", "{"],
      ["%", lamp],
    ] as const) {
      statuses.push((await first.ask("PUT", id, body)).status);
    }
    expect(statuses).toEqual([201, 200, 201, 400, 400, 400]);
    expect(await first.ask("DELETE", "B%2F8")).toMatchObject({ status: 200, id: "B/8", state: "cancelled" });
    first.child.kill("SIGKILL");
    await first.ended;

    const { ask, child, ended } = await open();
    const approvals = await Promise.all(
      ["A7", "B%2F8", "C"].map((id) => ask("POST", `${id}/approval`, { by: "desk 4" })),
    );
    expect(approvals.map(({ status }) => status)).toEqual([200, 409, 404]);
    expect(await until(async () => (await ask("GET", "A7")).result)).toBe("shipped lamp, approved by desk 4");
    child.kill("SIGTERM");
    expect(await ended).toMatchObject({ code: 0, stderr: "" });
  },
);
