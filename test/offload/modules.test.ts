import { readdirSync, statSync, symlinkSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { flow, run } from "millrace";
import { describe, expect, it } from "vitest";
import { node, scratch } from "./scratch.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const double = flow<number>("double").step("twice", (n) => n * 2, { offload: true });
const IMPORT = 'import { flow, run } from "millrace";';
const DOUBLE = 'flow("double").step("twice", (n) => n * 2, { offload: true })';
const EXPORTED = `${IMPORT} export const any = ${DOUBLE};`;

const runFrom = (name: string, files: Record<string, string>) =>
  run(double, 21, { module: join(scratch(files), name), threads: 2 });

/** Runs `main.mjs` in a project that has this package installed. */
function runProject(files: Record<string, string>, flags: string[] = [], env = {}) {
  const folder = scratch(files);
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(ROOT, join(folder, "node_modules/millrace"), "junction");
  return node([...flags, join(folder, "main.mjs")], env);
}

describe("the module that workers import", () => {
  const otherCopy = {
    "node_modules/millrace/package.json": '{ "name": "millrace", "type": "module", "main": "index.js" }',
    "node_modules/millrace/index.js": 'throw new Error("the wrong copy");',
  };

  it.each([
    ["f.ts", { "f.ts": 'export * from "./inner.js";', "inner.ts": `enum Unused { a }\n${EXPORTED}` }],
    ["f.js", { "f.js": EXPORTED }],
    ["f.js", { "f.js": EXPORTED, "package.json": '{ "type": "commonjs" }' }],
    ["f.mjs", { "f.mjs": EXPORTED, ...otherCopy }],
    ["a b#%.mts", { "a b#%.mts": `await null; ${EXPORTED}`, ...otherCopy }],
  ])("can be %s in any folder (%#)", async (name, files) => {
    expect(await runFrom(name, files)).toBe(42);
  });

  it.each([
    ["is missing", undefined, "There is no file"],
    ["throws", 'throw new Error("no API key");', "could not import"],
    ["exits", "process.exit(2);", "exited with code 2 while it imported"],
    ["lacks the flow", `${IMPORT} export default flow("other");`, 'does not export the flow "double", only "other"'],
    ["has another flow", `${IMPORT} export default ${DOUBLE}.step("more", (n) => n);`, "step double/more"],
    ["awaits a run", `${EXPORTED} await run(any, 1, { module: import.meta.url });`, "runs a flow when it is imported"],
    [
      "has two that differ only in a closure",
      `${IMPORT} const by = (k) => flow("double").step("twice", (n) => n * k, { offload: true });
       export const a = by(3), b = by(2);`,
      "Give them different names",
    ],
  ])("gives a clear error if it %s", async (_, text, message) => {
    await expect(runFrom("f.mjs", text ? { "f.mjs": text } : {})).rejects.toThrow(message);
  });
});

describe("a program that offloads", () => {
  it("gets errors of its own classes, and can be its own module", async () => {
    const flows = `${IMPORT} export class Quota extends Error {}
      export default flow("f").step("s", () => { throw new Quota("over"); }, { offload: true });`;
    const main = `${IMPORT} import f, { Quota } from "./flows.mjs"; import { isMainThread } from "node:worker_threads";
      export const own = ${DOUBLE};
      export { Quota };
      if (isMainThread) {
        await run(f, 1, { module: new URL("./flows.mjs", import.meta.url) }).catch((e) => console.log(e.cause instanceof Quota));
        console.log(await run(own, 21, { module: import.meta.url }));
      }`;
    expect(await runProject({ "flows.mjs": flows, "main.mjs": main })).toEqual({
      failed: false,
      stdout: "true\n42\n",
      stderr: "",
    });
  });

  it("gets each module's own class when two export one name", async () => {
    const flows = `${IMPORT} export class Quota extends Error {}
      export default flow("f").step("s", (error) => [error instanceof Quota, new Quota()], { offload: true });`;
    const main = `${IMPORT} const ask = async (name) => {
        const module = new URL(name, import.meta.url), { default: f, Quota } = await import(module);
        const [arrived, returned] = await run(f, new Quota(), { module, keepThreads: true });
        return arrived && returned instanceof Quota;
      };
      const both = () => Promise.all([ask("./a.mjs"), ask("./b.mjs")]);
      console.log(await ask("./a.mjs"), await ask("./b.mjs"), await ask("./a.mjs"), ...await both(), ...await both());`;
    const { stdout } = await runProject({ "a.mjs": flows, "b.mjs": flows, "main.mjs": main });
    expect(stdout).toBe("true true true true true true true\n");
  });

  /** A program in which `ask(input)` runs the offloaded function `step` on a kept thread. */
  const keeping = (step: string, main: string) => ({
    "main.mjs": `${IMPORT} import { fileURLToPath } from "node:url";
      export const f = flow("f").step("s", ${step}, { offload: true });
      const ask = (input) => run(f, input, { module: import.meta.url, keepThreads: true });
      if (process.argv[1] === fileURLToPath(import.meta.url)) { ${main} }`,
  });

  it("gives workers its arguments, and its environment as that is now", async () => {
    const main = `process.argv.push("--wide");
      for (process.env.SETTING of ["old", "new"]) console.log(await ask());`;
    const { stdout } = await runProject(keeping("() => process.argv.slice(2) + process.env.SETTING", main));
    expect(stdout).toBe("--wideold\n--widenew\n");
  });

  it("goes on, with a warning, if what a step left on a kept thread asks for params() too late", async () => {
    const step = `(ended, { params }) => {
      const timer = ended && setInterval(() => Atomics.load(ended, 0) && (clearInterval(timer), params()), 1);
      return "answered";
    }`;
    const main = `const ended = new Int32Array(new SharedArrayBuffer(4));
      await ask(ended);
      const alive = setInterval(() => Atomics.store(ended, 0, 1), 1);
      await new Promise((resolve) => process.once("warning", resolve));
      clearInterval(alive);
      console.log(await ask());`;
    const { stdout, stderr } = await runProject(keeping(step, main));
    expect(stdout).toBe("answered\n");
    expect(stderr).toContain("after its run had ended");
  });

  it("closes the resources of a thread that an uncaught error ends", async () => {
    const step = `async (tries, { use }) => {
      const close = async () => console.log(await new Promise((done) => setTimeout(done, 5, "closed")));
      await use((await import("millrace")).resource("r", () => console.log("opened"), close));
      if (Atomics.add(tries, 0, 1) === 0) await new Promise(() => setTimeout(() => { throw new Error("stray"); }));
      return "answered";
    }`;
    const { stdout, stderr } = await runProject(
      keeping(step, "console.log(await ask(new Int32Array(new SharedArrayBuffer(4))));"),
    );
    expect(stdout).toBe("opened\nclosed\nopened\nclosed\nanswered\n");
    expect(stderr).toContain("crashed on an uncaught error (stray)");
  });

  it("leaves no run's input on a kept thread", async () => {
    const step = `(_, { params }) => {
      gc();
      (globalThis.inputs ??= []).push(new WeakRef(params()));
      return inputs.filter((input) => input.deref()).length;
    }`;
    const main = "for (let runs = 0; runs < 9; runs++) await ask({}); console.log(await ask({}) <= 2);";
    expect((await runProject(keeping(step, main), ["--expose-gc"])).stdout).toBe("true\n");
  });

  /** A program that gives each of `items` to the offloaded function `step`, and prints what comes of it. */
  const mapping = (items: string, step: string) => ({
    "main.mjs": `${IMPORT} import { toArray } from "millrace"; import { isMainThread } from "node:worker_threads";
      export const f = flow("f").mapJoin(() => ${items}, flow("item").step("s", ${step}, { offload: true }), { onError: toArray() });
      if (isMainThread) {
        const { results, failures } = await run(f, 0, { module: import.meta.url, threads: 2 });
        console.log("done", results.length, failures.map(({ input, error }) => input + " " + error.code).join());
      }`,
  });

  it("loses no console output", async () => {
    const step = '(n) => { console.log("out", n); console.error("err", n); }';
    const { stdout, stderr } = await runProject(mapping("Array(500).keys()", step));
    expect([stdout.match(/^out \d+$/gm)?.length, stderr.match(/^err \d+$/gm)?.length]).toEqual([500, 500]);
    expect(stdout).toMatch(/done 500 \n$/);
  });

  it("survives an item that runs workers out of memory", async () => {
    const step = "(n) => { for (const kept = []; n === 5; ) kept.push(Array(100_000).fill(0.5)); }";
    const { stdout, stderr } = await runProject(mapping("Array(20).keys()", step), ["--max-old-space-size=64"]);
    expect(stdout).toBe("done 19 5 WORKER_LOST\n");
    expect(stderr).toContain("ran out of memory");
  });

  it("caches transformed files where only the user can write", async () => {
    const cache = scratch();
    const main = `${IMPORT} console.log(await run(${DOUBLE}, 21, { module: new URL("./f.ts", import.meta.url) }));`;
    const { stdout } = await runProject({ "main.mjs": main, "f.ts": EXPORTED }, [], { XDG_CACHE_HOME: cache });
    expect(stdout).toBe("42\n");
    expect(readdirSync(join(cache, "millrace"))).toHaveLength(1);
    expect(statSync(join(cache, "millrace")).mode & 0o077).toBe(0);
  });

  it("holds few large values at once", async () => {
    const main = `${IMPORT} import { reduce } from "millrace"; import { isMainThread } from "node:worker_threads";
      let made = 0, done = 0, most = 0;
      function* buffers() { while (made++ < 600) { most = Math.max(most, made - done); yield Buffer.alloc(1 << 20); } }
      export const f = flow("f").mapJoin(buffers, flow("b").step("echo", (b) => b, { offload: true }),
        { into: reduce(() => 0, () => ++done), ordered: false });
      if (isMainThread) console.log(JSON.stringify([await run(f, 0, { module: import.meta.url, threads: 2 }), most]));`;
    const [done, most] = JSON.parse((await runProject({ "main.mjs": main })).stdout);
    expect(done).toBe(600);
    expect(most).toBeLessThan(100);
  });
});
