import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { describe, expect, test } from "vitest";
import { CLI, launch, millrace, scratch } from "./support.js";

type Files = Record<string, string>;

/** A flow that computes `expression` in place and then on a worker. */
const computing = (head: string, expression: string) => `import { flow } from "millrace";
${head}
const compute = async () => ${expression};
export default flow("f").step("here", compute).step("there", async (here) => [here, await compute()], { offload: true });`;

/** A project that has this copy of Millrace installed. */
function project(files: Files) {
  const folder = scratch({ "package.json": '{ "type": "module" }', ...files });
  mkdirSync(join(folder, "node_modules"), { recursive: true });
  symlinkSync(resolve(CLI, "../.."), join(folder, "node_modules/millrace"), "junction");
  return folder;
}

const runIn = (folder: string, name = "f.ts") => millrace(folder, "run", name, "--threads", "1");
const givesTwice = (value: unknown) => ({ code: 0, stdout: `${JSON.stringify([value, value])}\n`, stderr: "" });

const COMPUTED_EXPORTS = {
  "node_modules/computed/package.json": '{ "name": "computed" }',
  "node_modules/computed/index.js": 'for (const name of ["chunk"]) exports[name] = () => typeof require.cache;',
};
const COUNTED = "globalThis.loads = (globalThis.loads ?? 0) + 1; export {};";

describe("in place and on a worker", () => {
  test.each<[string, Files, unknown, string?]>([
    [
      "concurrent imports wait for a top-level await",
      {
        "f.ts": computing("", '(await Promise.all([1, 2].map(() => import("./slow.js")))).map((slow) => slow.n)'),
        "slow.ts": "await new Promise((done) => setTimeout(done, 5)); export const n: number = 7;",
      },
      [7, 7],
    ],
    [
      "a CommonJS package is its default export",
      { "f.ts": computing('import computed from "computed";', "computed.chunk()"), ...COMPUTED_EXPORTS },
      "object",
    ],
    [
      "standard decorators, using, enums and namespaces work",
      {
        "f.ts": computing(
          `const twice = (method: any, { kind }: any) => (n: number) => kind + 2 * method(n);
           enum Size { small = 21 } namespace Log { export const lines: string[] = []; }
           class Sums { @twice same(n: number) { return n; } }
           { using _ = { [Symbol.dispose]: () => Log.lines.push("disposed") }; }`,
          "[new Sums().same(Size.small), Log.lines]",
        ),
      },
      ["method42", ["disposed"]],
    ],
    [
      "tsconfig.json chooses the older decorators and fields",
      {
        "tsconfig.json": '{ "compilerOptions": { "experimentalDecorators": true, "target": "ES2020" } }',
        "f.ts": computing(
          "let seen; class A { @((_: object, name: string) => void (seen = name)) field?: number; }",
          "[seen, Object.keys(new A())]",
        ),
      },
      ["field", []],
    ],
    [
      "a file that both .ts and .js import is evaluated once",
      {
        "f.ts": computing('import "./a.js"; import "./b.js"; import "./c.js"; import "./b.ts";', "globalThis.loads"),
        "a.js": 'import "./b.js"; import "./b.ts"; import "./c.js";',
        "b.ts": COUNTED,
        "c.js": COUNTED,
      },
      2,
    ],
    [
      "tsconfig paths, package imports, folders and JSON are found",
      {
        "package.json": '{ "type": "module", "imports": { "#own/*": "./lib/*" } }',
        "base.json": '{ "compilerOptions": { "paths": { "@lib/*": ["./gone/*", "./lib/*"], }, } } // comment',
        "tsconfig.json": '{ "extends": "./base.json" }',
        "f.ts": computing(
          `import { a } from "@lib/a.js"; import * as same from "#own/a.js"; import * as folder from "./lib";
           import data from "./data.json";`,
          "[a === same.a, a === folder.a, data.n]",
        ),
        "lib/a.ts": "export const a: object = {};",
        "lib/index.ts": 'export * from "./a";',
        "data.json": '{ "n": 1 }',
      },
      [true, true, 1],
    ],
    [
      "paths that only locate types are not followed",
      {
        "tsconfig.json": '{ "compilerOptions": { "paths": { "computed": ["./computed.d.ts"], "*": ["./*"] } } }',
        "f.ts": computing(
          'import computed from "computed"; import { sep } from "path";',
          "[<string>typeof computed, sep]",
        ),
        "computed.d.ts": "export default unknown;",
        "path.ts": "",
        ...COMPUTED_EXPORTS,
      },
      ["object", sep],
    ],
    [
      "JSX and import = require work",
      {
        "tsconfig.json": '{ "compilerOptions": { "jsx": "react", "jsxFactory": "h" } }',
        "f.ts": computing('import { tag } from "./tag.js"; import os = require("node:os");', "[tag, typeof os.EOL]"),
        "tag.tsx": "const h = (name: string) => name; export const tag = <b>it's</b>;",
      },
      ["b", "string"],
    ],
    [
      "a source wins over an old build beside it",
      {
        "f.ts": computing('import { age } from "./lib.js";', "age"),
        "lib.ts": 'export const age = "new";',
        "lib.js": 'export const age = "old";',
      },
      "new",
    ],
    [
      "JavaScript imports TypeScript, however deep",
      {
        "f.js": computing('import { n } from "./a.js";', "n"),
        "a.js": 'export * from "./b.js";',
        "b.ts": "export const n: number = 1;",
      },
      1,
      "f.js",
    ],
    [
      "a .cts file is CommonJS",
      {
        "f.cts": computing('import { both } from "./lib.cjs";', "both"),
        "lib.cts": 'import { chunk } from "computed"; export const both: string[] = [typeof __dirname, chunk()];',
        ...COMPUTED_EXPORTS,
      },
      ["string", "object"],
      "f.cts",
    ],
    [
      "a .cts file has named exports",
      { "f.ts": computing('import { n } from "./lib.cjs";', "n"), "lib.cts": "export const n: number = 1;" },
      1,
    ],
  ])("%s", async (_, files, value, name) => {
    expect(await runIn(project(files), name)).toEqual(givesTwice(value));
  });

  test.each([
    ['import { chunk } from "computed";', "chunk", /'chunk'.*CommonJS.*at f\.ts:2\n/s],
    ['import { totl } from "./lib.js";', "totl", /does not provide an export named 'totl'\n {2}at f\.ts:2\n/],
  ])("an import that Node cannot link is refused: %s", async (head, name, message) => {
    const files = { "f.ts": computing(head, name), "lib.ts": "export const total = 1;", ...COMPUTED_EXPORTS };
    const folder = project({
      ...files,
      "main.js": `import { flow, run } from "millrace";
        await run(flow("f").step("there", () => {}, { offload: true }), 0, { module: "f.ts" });`,
    });
    expect(await runIn(folder)).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(message) });
    const { stderr } = await launch(folder, process.execPath, ["main.js"]).ended;
    expect(stderr).toMatch(new RegExp(`could not import .*'${name}'`));
  });

  test.each(["0", "1"])("a failure has its line in the TypeScript, with %s threads", async (threads) => {
    const head = "interface Gone {\n  n: number;\n}\n\nconst fail = () => {\n  throw new Error('no');\n};";
    const text = `import { flow } from "millrace";\n${head}\nexport default flow("f").step("s", fail, { offload: true });`;
    const { stderr } = await millrace(scratch({ "a b.ts": text }), "run", "a b.ts", "--threads", threads);
    expect(stderr).toContain("at a b.ts:7\n");
  });
});

test("a CommonJS file gets the running copy, in any folder", async () => {
  const text = `module.exports = require("millrace").flow("f").step("s", () => 42, { offload: true });`;
  expect(await runIn(scratch({ "f.cjs": text }), "f.cjs")).toEqual({ code: 0, stdout: "42\n", stderr: "" });
});

test("the cache follows edits to a file and to tsconfig.json, and does not grow", async () => {
  const text = (n: number) => computing("class A { field?: number; }", `Object.keys(new A()).length + ${n}`);
  const [folder, cache] = [scratch(), scratch()];
  const edit = (name: string, content: string) => {
    writeFileSync(join(folder, name), content);
    return launch(folder, process.execPath, [CLI, "run", "f.ts", "--threads", "1"], { XDG_CACHE_HOME: cache }).ended;
  };
  expect(await edit("f.ts", text(10))).toEqual(givesTwice(11));
  expect(await edit("f.ts", text(20))).toEqual(givesTwice(21));
  const assigning = '{ "compilerOptions": { "useDefineForClassFields": false } }';
  expect(await edit("tsconfig.json", assigning)).toEqual(givesTwice(20));
  expect(readdirSync(join(cache, "millrace"))).toHaveLength(1);
});

test("a run that ends while its worker loads a CommonJS file leaves the process alive", async () => {
  const folder = project({
    // Node takes a tenth of a second or so to find this many exports.
    "large.cjs": Array.from({ length: 12_000 }, (_, n) => `exports.name${n} = 1;`).join("\n"),
    "f.js": `import { flow } from "millrace";
      import "./large.cjs";
      export default flow("f").step("wait", () => new Promise(() => {}), { offload: true });`,
    "main.js": `import { setTimeout as sleep } from "node:timers/promises";
      import { start } from "millrace";
      import job from "./f.js";
      const codes = new Set();
      for (let ms = 40; ms < 400; ms *= 1.3) {
        const handle = start(job, 1, { module: "f.js", graceMs: 0 });
        await sleep(ms);
        handle.cancel();
        codes.add(await handle.done.catch(({ code }) => code));
      }
      console.log(...codes);`,
  });
  expect(await launch(folder, process.execPath, ["main.js"]).ended).toEqual({
    code: 0,
    stdout: "CANCELLED\n",
    stderr: "",
  });
});
