import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { flowFile, launch, millrace, scratch, startMillrace } from "./support.js";

/** Its second step fails, or waits, until there is a file named `go`. */
const gated = (otherwise: string) =>
  flowFile(`import { existsSync } from "node:fs"; import { setTimeout as pause } from "node:timers/promises";
    import { writeJsonl } from "millrace/files";
    const db = resource("db", () => 1, () => console.error("closed"));
    const gate = node("gate", async (input, { use, log, signal }) => {
      await use(db);
      if (!existsSync("go")) { log("waiting"); ${otherwise}; }
      return input;
    });
    export default flow("f").step("first", (input, { log }) => (log("first ran"), input))
      .mapJoin((input) => [input], gate, { into: writeJsonl("out.jsonl") });`);
const POLITE = gated("await pause(50_000, 0, { signal })");
const FAILING = gated('throw new Error("not yet")');
const commandIn = (stderr: string) => /To resume:\n {2}(.*)\n/.exec(stderr)![1];
const traceIn = (folder: string) => JSON.parse(readFileSync(join(folder, "t.json"), "utf8"));

test.each(["SIGINT", "SIGTERM"] as const)("%s stops a run cleanly", async (signal) => {
  const folder = scratch(POLITE);
  const { child, said, ended } = startMillrace(folder, "run", "f.ts", "--trace", "t.json");
  await said("waiting");
  child.kill(signal);
  const { code, stdout, stderr } = await ended;
  expect({ code, stdout }).toEqual({ code: 130, stdout: "" });
  expect(stderr).toContain("closed");
  expect(stderr).not.toMatch(/error|resume/);
  expect(readdirSync(folder).sort()).toEqual(["f.ts", "t.json"]);
  expect(traceIn(folder)).toContainEqual(expect.objectContaining({ cat: "step", name: "gate" }));
});

test("a second Ctrl-C stops at once, and still leaves a whole trace and the way to resume", async () => {
  const folder = scratch(gated("await sleep(50_000)"));
  const { child, said, ended } = startMillrace(folder, "run", "f.ts", "--trace", "t.json", "--journal", "run.db");
  await said("waiting");
  child.kill("SIGINT");
  await said("Ctrl-C again");
  await sleep(100);
  child.kill("SIGINT");
  const { code, stderr } = await ended;
  expect(code).toBe(130);
  expect(stderr).not.toContain("closed");
  expect(commandIn(stderr)).toContain("--journal run.db");
  expect(traceIn(folder)).toContainEqual(expect.objectContaining({ name: "gate", args: { outcome: "unfinished" } }));
});

describe("the command that resumes a run", () => {
  test("works when pasted into a shell, whatever the arguments hold", async () => {
    const folder = scratch(POLITE);
    const input = { plain: "--fresh", odd: `it's "$HOME" \`x\` * \\ é`, control: "a\n\x1b[2J\u202e'\\1" };
    const pairs = Object.entries(input).map((pair) => pair.join("="));
    const first = startMillrace(folder, "run", "f.ts", "--fresh", ...pairs, "--journal", "my run.db");
    await first.said("waiting");
    first.child.kill("SIGINT");
    const command = commandIn((await first.ended).stderr);
    expect(command).not.toMatch(/ --fresh|\p{Cc}/u);
    writeFileSync(join(folder, "go"), "");
    const second = await launch(folder, "bash", ["-c", command]).ended;
    expect(second).toMatchObject({ code: 0, stderr: expect.not.stringContaining("first ran") });
    expect(JSON.parse(readFileSync(join(folder, "out.jsonl"), "utf8"))).toEqual(input);
  });

  test("follows a failure, and holds no password", async () => {
    // The flow offloads nothing, so the cluster is never contacted.
    const secrets = ["db=postgres://me:hunter2@db/x", "apiKey=hunter2", "--input", '{"password":"hunter2"}'];
    const cluster = ["--cluster", "redis://:hunter2@127.0.0.1:1"];
    const { code, stderr } = await millrace(
      scratch(FAILING),
      "run",
      "f.ts",
      "--journal=run.db",
      ...cluster,
      ...secrets,
    );
    expect(code).toBe(1);
    expect(stderr).not.toContain("hunter2");
    expect(commandIn(stderr)).toContain("run f.ts --journal=run.db 'db=postgres://me:***@db/x' 'apiKey=***'");
    expect(stderr).toContain("set MILLRACE_CLUSTER");
  });

  test("is not offered for a journal that holds another run", async () => {
    const folder = scratch(FAILING);
    await millrace(folder, "run", "f.ts", "n=1", "token=hunter2", "--journal", "run.db");
    const { code, stderr } = await millrace(folder, "run", "f.ts", "n=2", "token=hunter2", "--journal", "run.db");
    expect(code).toBe(2);
    expect(stderr).toContain("JOURNAL_MISMATCH");
    expect(stderr).not.toMatch(/To resume|hunter2/);
  });
});

test("a mistyped option does not echo its password", async () => {
  const { code, stderr } = await millrace(scratch(), "run", "f.ts", "--clustr=redis://:hunter2@host");
  expect(code).toBe(2);
  expect(stderr).toContain("--clustr=redis://:***@host");
});
