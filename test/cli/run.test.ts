import { describe, expect, test } from "vitest";
import { flowFile, millrace, scratch, startMillrace } from "./support.js";

const ECHO = flowFile(`export default flow("echo").step("same", (input: unknown) => input);`);
const returning = (value: string) => scratch(flowFile(`export default flow("f").step("make", () => (${value}));`));

describe("the input", () => {
  test("is made of key=value pairs, as strings, over --input", async () => {
    const pairs = ["a=1", "url=x?y=z", "empty=", "__proto__=p"];
    const ran = await millrace(scratch(ECHO), "run", "f.ts", ...pairs, "--input", '{"a":0,"b":[2]}');
    expect(ran).toEqual({
      code: 0,
      stderr: "",
      stdout: '{"a":"1","b":[2],"url":"x?y=z","empty":"","__proto__":"p"}\n',
    });
  });

  test("can come from a file with a BOM", async () => {
    const folder = scratch({ ...ECHO, "in.json": "\ufeff[1, 2]" });
    expect((await millrace(folder, "run", "f.ts", "--input", "@in.json")).stdout).toBe("[1,2]\n");
  });

  test.each([
    [["in.csv"], 'Expected key=value, but got "in.csv"'],
    [["a=1", "a=2"], "a= is given twice"],
    [["--input", "{a"], "--input is not JSON"],
    [["a=1", "--input", "[]"], "an --input that is an object"],
    [["--threads", "two"], "whole number"],
    [["--fresh"], "--fresh needs --journal"],
    [["--trace", "f.ts"], "--trace would overwrite f.ts"],
    [["--trace", "no/t.json"], "--trace: ENOENT"],
  ])("%j is bad usage", async (args, message) => {
    const ran = await millrace(scratch(ECHO), "run", "f.ts", ...args);
    expect(ran).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
  });

  test("that the flow's schema refuses is bad usage", async () => {
    const schema = `{ "~standard": { validate: () => ({ issues: [{ path: ["n"], message: "is missing" }] }) } }`;
    const ran = await millrace(scratch(flowFile(`export default flow("f", { input: ${schema} });`)), "run", "f.ts");
    expect(ran).toMatchObject({ code: 2, stderr: expect.stringContaining("f: invalid input: n: is missing") });
  });
});

describe("the result", () => {
  test("is JSON in which nothing is lost", async () => {
    const value = `{ map: new Map([[1, new Set([2n])]]), odd: [NaN, -Infinity], at: new Date(0), bytes: Buffer.from("hi") }`;
    expect(JSON.parse((await millrace(returning(value), "run", "f.ts")).stdout)).toEqual({
      map: [[1, ["2"]]],
      odd: ["NaN", "-Infinity"],
      at: "1970-01-01T00:00:00.000Z",
      bytes: "aGk=",
    });
  });

  test("lists a graph's vertices and edges", async () => {
    const body = `import { Graph } from "millrace/graph";
      export default flow("f").step("make", () => Graph.builder().addEdge("a", "b", { km: 3 }).build());`;
    expect(JSON.parse((await millrace(scratch(flowFile(body)), "run", "f.ts")).stdout)).toMatchObject({
      vertices: [{ id: "a" }, { id: "b" }],
      edges: [{ from: "a", to: "b", properties: { km: 3 } }],
    });
  });

  test("is left out if it is undefined, and refused if it has no JSON form", async () => {
    expect(await millrace(returning("undefined"), "run", "f.ts")).toEqual({ code: 0, stdout: "", stderr: "" });
    const refused = await millrace(returning("{ next() {} }"), "run", "f.ts");
    expect(refused).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("next is a function") });
  });

  test("is written whole to a slow reader, although a timer is left running", async () => {
    const folder = returning(`setInterval(() => {}, 50), Array.from({ length: 300_000 }, (_, id) => ({ id }))`);
    const { child, ended } = startMillrace(folder, "run", "f.ts");
    child.stdout.once("data", () => (child.stdout.pause(), setTimeout(() => child.stdout.resume(), 300)));
    const { code, stdout } = await ended;
    expect(code).toBe(0);
    expect(stdout).toBe(`${JSON.stringify(Array.from({ length: 300_000 }, (_, id) => ({ id })))}\n`);
  });

  test("ends quietly when its reader leaves", async () => {
    const { child, ended } = startMillrace(returning(`Array(500_000).fill("some text")`), "run", "f.ts");
    child.stdout.once("data", () => child.stdout.destroy());
    expect(await ended).toMatchObject({ code: 0, stderr: expect.not.stringMatching(/error|EPIPE/i) });
  });

  test.each([
    ["[{ a: 1 }]", '{"a":1}\n'],
    ["[]", ""],
  ])("stays out of the rows %s that the flow writes to stdout", async (rows, stdout) => {
    const body = `import { writeJsonl } from "millrace/files"; export default flow("f").collect(() => ${rows}, writeJsonl("-"));`;
    const ran = await millrace(scratch(flowFile(body)), "run", "f.ts", "--verbose");
    expect(ran).toEqual({ code: 0, stdout, stderr: expect.stringContaining("Result: { path: '-'") });
  });
});

test("offloaded steps find the flow file, and --threads 0 keeps them in place", async () => {
  const body = `import { isMainThread } from "node:worker_threads";
    export default flow("f").step("where", () => isMainThread, { offload: true });`;
  const folder = scratch(flowFile(body));
  expect((await millrace(folder, "run", "f.ts")).stdout).toBe("false\n");
  expect((await millrace(folder, "run", "f.ts", "--threads", "0")).stdout).toBe("true\n");
});

describe("stderr", () => {
  const LOGGING = flowFile(`
    const row = flow("row").filter("even", (n) => n % 2 === 0).step("check", (n) => { if (n === 4) throw new Error("bad"); return n; });
    export default flow("f")
      .step("talk", (_, { log }) => { log.debug("detail"); log("hello", { n: 1n }); log.warn("careful"); })
      .mapJoin(() => [1, 2, 3, 4, 5, 6], row, { onError: count() });`);

  test("has the logs, and accounts for every item", async () => {
    const { stderr } = await millrace(scratch(LOGGING), "run", "f.ts");
    expect(stderr).toMatch(/^\[f\/talk\] hello \{ n: 1n \}\nwarn \[f\/talk\] careful\nDone in /);
    expect(stderr).toContain("f/row: 6 read = 2 written + 3 filtered + 1 failed\n");
  });

  test("has only warnings with --quiet", async () => {
    expect((await millrace(scratch(LOGGING), "run", "f.ts", "--quiet")).stderr).toBe("warn [f/talk] careful\n");
  });

  test("is one object a line with --log-format json", async () => {
    const { stderr } = await millrace(scratch(LOGGING), "run", "f.ts", "--log-format", "json", "--verbose");
    expect(
      stderr
        .trimEnd()
        .split("\n")
        .map((line) => JSON.parse(line)),
    ).toMatchObject([
      { type: "log", level: "debug", message: "detail", time: expect.stringMatching(/^\d{4}-/) },
      { type: "log", level: "info", node: "f/talk", message: "hello", data: { n: "1" } },
      { type: "log", level: "warn" },
      { type: "summary", state: "done" },
    ]);
  });

  test("says why a longer run waited", async () => {
    const body = `export default flow("f").mapJoin(() => Array(24).fill(0), node("api", () => sleep(50), { concurrency: 1 }));`;
    expect((await millrace(scratch(flowFile(body)), "run", "f.ts")).stderr).toContain(
      "Why it waits: f/api waits for a limit",
    );
  });
});

test("an observer that the flow file exports hears the run", async () => {
  const body = `export const observer = { onEnd: async () => { await sleep(20); console.error("flushed"); } };
    export default flow("f").step("one", () => 1);`;
  expect(await millrace(scratch(flowFile(body)), "run", "f.ts")).toEqual({
    code: 0,
    stdout: "1\n",
    stderr: "flushed\n",
  });
});

describe("millrace check", () => {
  test("passes a sound flow without running it", async () => {
    const ran = await millrace(returning("process.exit(9)"), "check", "f.ts");
    expect(ran).toEqual({ code: 0, stdout: "f: 1 node, no problems\n", stderr: "" });
  });

  test("reports every problem at once, as run does", async () => {
    const folder = scratch(
      flowFile(`const endless = flow("endless").call(() => endless);
        export default flow("f").step("twice", () => 1).step("twice", () => 2)
          .step("limited", () => 3, { concurrency: -1 })
          .call(endless);`),
    );
    const [checked, ran] = await Promise.all([millrace(folder, "check", "f.ts"), millrace(folder, "run", "f.ts")]);
    expect(checked.stderr).toContain("f.ts:4: f/limited: concurrency");
    expect(checked.stderr).toMatch(/\n3 problems\n$/);
    for (const { code, stderr } of [checked, ran]) {
      expect(code).toBe(2);
      for (const node of ["f/twice", "f/limited", "f/endless"]) expect(stderr).toContain(node);
    }
  });
});

test("offloading is advised for a step that is worth it, and not for a cheap one", async () => {
  const busy = (step: string) =>
    flowFile(`function* items() { for (const until = Date.now() + 1100; Date.now() < until; ) yield 1; }
      export default flow("f").mapJoin(items, node("work", ${step}), { into: count() });`);
  const spin = "() => { for (const until = performance.now() + 5; performance.now() < until; ); }";
  expect((await millrace(scratch(busy(spin)), "run", "f.ts")).stderr).toMatch(
    /f\/work keeps the thread busy.*\n.*offload/,
  );
  expect((await millrace(scratch(busy("async (n) => n")), "run", "f.ts")).stderr).not.toContain("offload");
});
