import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { flowFile, millrace, scratch } from "./support.js";

const runBody = (body: string, ...args: string[]) => millrace(scratch(flowFile(body)), "run", "f.ts", ...args);

describe("a failure", () => {
  test.each(["0", "1"])("shows the node, the causes and the user's line, with %s threads", async (threads) => {
    const body = `interface Gone {
      types: "take lines that the compiled code lacks";
    }
    function price() { throw new RangeError("no price", { cause: new Error("table is empty") }); }
    export default flow("shop")
      .step("quote", () => price(), { offload: true, retry: { attempts: 2, delayMs: 1 } });`;
    expect(await runBody(body, "sku=a1", "--threads", threads)).toEqual({
      code: 1,
      stdout: "",
      stderr: `error: shop/quote: RangeError: no price (after 2 attempts)
  caused by: table is empty
  at f.ts:5
    function price() { throw new RangeError("no price", { cause: new Error("table is empty") }); }
  from f.ts:7
  input: { sku: 'a1' }
`,
    });
  });

  test("with no stack points at the line that names its node", async () => {
    const { stderr } = await runBody(
      `export default flow("f") // .step("slow", …\n.step("SLOW".toLowerCase(), () => sleep(60_000), { timeoutMs: 10 });`,
    );
    expect(stderr).toMatch(/^error: f\/slow: .*\(TIMEOUT\)\n {2}at f\.ts:3\n/);
  });

  test("among thousands is grouped with its like, in a bounded report", async () => {
    const { code, stderr } = await runBody(`
      const bad = node("bad", (n) => { throw new Error(n < 2000 ? "row " + n + " is wrong" : "kind " + "x".repeat(n - 1999)); });
      export default flow("f").mapDispatch(() => Array.from({ length: 2100 }, (_, n) => n), bad);`);
    expect(code).toBe(1);
    expect(stderr).toContain("row 0 is wrong");
    expect(stderr).toContain("and 1,999 more like it");
    expect(stderr).toContain("and 96 more failures");
    expect(stderr.match(/^error:/gm)).toHaveLength(5);
  });

  test("is an object with --log-format json", async () => {
    const { stderr } = await runBody(
      `export default flow("f").step("a", () => { throw "text"; });`,
      "--log-format=json",
      "-q",
    );
    expect(JSON.parse(stderr)).toMatchObject({ type: "failure", code: "STEP_FAILED", node: "f/a", message: "text" });
  });

  test("ends the process although a handle is left open", async () => {
    const body = `export default flow("f").step("a", () => { setInterval(() => {}, 50); throw new Error("no"); });`;
    expect((await runBody(body)).code).toBe(1);
  });

  test("that nothing awaits stops the run, and resources are closed", async () => {
    const { code, stderr } = await runBody(`const db = resource("db", () => 1, () => console.error("closed"));
      export default flow("f").step("a", async (_, { use, signal }) => {
        await use(db);
        Promise.reject(new Error("forgotten"));
        await new Promise((done) => { const timer = setTimeout(done, 50_000); signal.onabort = () => done(clearTimeout(timer)); });
      });`);
    expect(code).toBe(1);
    expect(stderr).toMatch(/Nothing awaited or caught this: forgotten.*\n {2}at f\.ts:5\n[^]*closed/);
  });

  test("lets no control character through, wherever it stands", async () => {
    const body = String.raw`const evil = "\x1b]0;title\x07\x9b2J\r";
      export default flow("f" + evil).step(evil, (_, { log }) => { log(evil, new Error(evil)); throw new Error(evil); });`;
    for (const format of ["text", "json"]) {
      const { stderr } = await runBody(body, "key=\x1b[2J", "--log-format", format, "--verbose");
      expect(stderr).toContain("]0;title");
      expect(stderr.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
    }
  });
});

describe("a run that can never finish", () => {
  test.each([
    [`flow("f").mapJoin(() => [1, 2], node("wait", () => new Promise(() => {})))`, /f\/wait: stuck: .* \(2 flows\)/],
    [
      `flow("f").step("a", (_, { use }) => use(resource("db", () => 1, () => new Promise(() => {}))))`,
      /stuck: .*close/,
    ],
  ])("says where it is stuck: %s", async (source, message) => {
    const { code, stderr } = await runBody(`export default ${source};`);
    expect(code).toBe(1);
    expect(stderr).toMatch(message);
  });
});

describe("a file that gives no flow is bad usage", () => {
  test.each([
    ["gone.ts", {}, /There is no file gone\.ts/],
    ["f", { "f.ts": "" }, /Did you mean f\.ts/],
    ["in.csv", { "in.csv": "a,b" }, /in\.csv is not a flow file/],
    ["f.ts", { "f.ts": "\nconst x: = 3;" }, /does not load: Type expected\.\n {2}at f\.ts:2\n {4}const x: = 3;/],
    ["f.mjs", { "f.mjs": "\nconst x = ;" }, /at f\.mjs:2\n/],
    ["f.ts", { "f.ts": 'import "./lib.js";', "lib.ts": "\n\nlet = = 1" }, /at lib\.ts:3\n/],
    ["f.ts", { "f.ts": 'import "./gone.js";' }, /Cannot find module '.*gone\.js'.*\n {2}at f\.ts:1/],
    ["f.ts", flowFile('export const job = flow("f");'), /no default export\. Add: export default job/],
    ["f.cjs", { "f.cjs": 'require("millrace").flow("f");' }, /must be a flow/],
    ["f.js", { "f.js": "export default () => 1;" }, /must be a flow/],
    ["f.ts", { "f.ts": "await new Promise(() => {}); export default 1;" }, /never finished loading/],
  ])("%s of %j", async (file, files, message) => {
    const ran = await millrace(scratch(files), "run", file);
    expect(ran).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(message) });
  });
});

test("a syntax error has its line also where Node itself loads the file", async () => {
  const folder = scratch({ "f.mjs": 'import "./lib.mjs";', "lib.mjs": "\nconst x = ;" });
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(resolve(import.meta.dirname, "../.."), join(folder, "node_modules/millrace"));
  expect(await millrace(folder, "run", "f.mjs")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("at lib.mjs:2"),
  });
});

describe("a slip", () => {
  test.each([
    [`import { readCsv } from "millrace"; readCsv("a");`, "'millrace' does not provide an export named 'readCsv'"],
    [`import { readCsv } from "millrace/file"; readCsv("a");`, 'There is no "millrace/file"'],
  ])("in an import lists the entry points: %s", async (body, problem) => {
    const { code, stderr } = await runBody(body);
    expect(code).toBe(2);
    expect(stderr).toContain(`${problem}. The entry points are millrace, millrace/components, millrace/files`);
  });

  test("of a source in place of a function says what to write", async () => {
    const body = `import { readCsv } from "millrace/files"; export default flow("f").collect(readCsv("a"), count());`;
    expect((await runBody(body)).stderr).toContain("but is a source. Write: () => source");
  });

  test("of --journal with no file name does not take the input for one", async () => {
    const { code, stderr } = await runBody(`export default flow("f");`, "--journal", "n=1");
    expect([code, stderr]).toEqual([2, expect.stringContaining("It needs a file name")]);
  });

  test("of --cluster for a flow that offloads nothing is pointed out", async () => {
    const { code, stderr } = await runBody(`export default flow("f");`, "--cluster", "redis://127.0.0.1:1");
    expect([code, stderr]).toEqual([0, expect.stringContaining("the cluster is not used")]);
  });
});

test.each([
  ["ends the run", "", []],
  ["goes to onError", "onError: count()", ["--retry-failed"]],
])("says how to mend a stored row that the writer refuses and that %s", async (_, onError, flags) => {
  const job = (mending: string) =>
    flowFile(`import { writeCsv } from "millrace/files";
      const row = flow("row").step("cut", (text) => ({ text: text.slice(0, 2) }))${mending};
      export default flow("f").mapJoin(() => ["abc", "a😀"], row, { into: writeCsv("out.csv"), ${onError} });`);
  const folder = scratch(job(""));
  const command = ["run", "f.ts", "--journal", "run.db"];
  expect((await millrace(folder, ...command)).stderr).toMatch(/new last step of its flow, and add --accept-changes/);
  writeFileSync(join(folder, "f.ts"), job('.step("mend", ({ text }) => ({ text: text.toWellFormed() }))')["f.ts"]);
  expect((await millrace(folder, ...command, ...flags, "--accept-changes")).code).toBe(0);
  expect(readFileSync(join(folder, "out.csv"), "utf8")).toBe("text\nab\na\ufffd\n");
});
