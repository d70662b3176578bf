import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { buildSync } from "esbuild";
import { describe, expect, it } from "vitest";
import { node, scratch } from "./scratch.js";

const ROOT = resolve(import.meta.dirname, "../..");
const ENTRY_POINTS = Object.keys(JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).exports)
  .filter((name) => !name.endsWith(".json"))
  .map((name) => name.replace(".", "millrace"));
const ADVICE = "--external:millrace";

const FLOWS = `import { isMainThread } from "node:worker_threads";
  import { flow } from "millrace";
  export class Odd extends Error {}
  export default flow<number>("half").step("halve", (n) => {
    if (n % 2) throw new Odd();
    return [n / 2, isMainThread];
  }, { offload: true });`;

const service = (body: string) => `import { run } from "millrace";
  import half, { Odd } from "./flows.js";
  void (async () => { ${body} })().catch((error) => console.error(error.message));`;

it("finds the source of a module that is not built, so one spelling serves with and without a bundler", async () => {
  const main = `import { run } from "millrace";
    import half from "./flows.js";
    export default flow("outer").step("run", () => run(half, 42, { module: new URL("./flows.js", import.meta.url) }));`;
  const folder = scratch({ "flows.ts": FLOWS, "main.ts": `import { flow } from "millrace"; ${main}` });
  const { stdout } = await node([join(ROOT, "dist/cli.js"), "run", join(folder, "main.ts")]);
  expect(stdout).toBe("[21,false]\n");
});

describe.each([
  ["esm", "module", 'new URL("./flows.js", import.meta.url)'],
  ["cjs", "commonjs", 'require.resolve("./flows.js")'],
] as const)("a service bundled by esbuild as %s", (format, type, module) => {
  /** Runs the bundle in a folder that has no sources, and has Millrace only if that is external. */
  function deploy(text: string, external: string[]) {
    const source = scratch({ "flows.ts": FLOWS, "service.ts": text });
    const outdir = scratch({ "package.json": JSON.stringify({ type }) });
    for (const folder of external.includes("millrace") ? [source, outdir] : [source]) {
      mkdirSync(join(folder, "node_modules"));
      symlinkSync(ROOT, join(folder, "node_modules/millrace"), "junction");
    }
    const entryPoints = ["service.ts", "flows.ts"];
    buildSync({
      absWorkingDir: source,
      entryPoints,
      outdir,
      bundle: true,
      minify: true,
      platform: "node",
      format,
      external,
      logLevel: "error",
    });
    rmSync(join(source, "flows.ts"));
    return node([join(outdir, "service.js")]);
  }

  it("has threads, a journal and every entry point, if it leaves Millrace out", async () => {
    const journal = JSON.stringify(join(scratch(), "run.db"));
    const body = `const module = ${module};
      console.log(await run(half, 42, { module, threads: 1, journal: ${journal} }));
      await run(half, 1, { module, threads: 1 }).catch((error) => console.log(error.cause instanceof Odd));`;
    const imports = ENTRY_POINTS.map((name) => `import "${name}";`).join("");
    expect(await deploy(imports + service(body), ["millrace", "./flows.js"])).toEqual({
      failed: false,
      stdout: "[ 21, false ]\ntrue\n",
      stderr: "",
    });
  });

  it("is told what to build if its module is not there", async () => {
    const { stderr } = await deploy(service('await run(half, 2, { module: "gone/flows.ts" });'), ["millrace"]);
    expect(stderr).toContain("build that module as an entry point of its own");
  });

  it("runs in place with Millrace inside it, and is told what to do for threads", async () => {
    const body = `console.log(await run(half, 42, { threads: 0 })); await run(half, 42, { module: ${module} });`;
    const { stdout, stderr } = await deploy(service(body), []);
    expect(stdout).toBe("[ 21, true ]\n");
    expect(stderr).toContain(ADVICE);
  });

  it.each(ENTRY_POINTS)("loads with %s inside it, or is told what to do", async (name) => {
    const { stdout, stderr } = await deploy(`import * as all from "${name}"; console.log(typeof all, all);`, []);
    expect(stdout + stderr).toMatch(new RegExp(`^object |^Error: .*${ADVICE}`, "m"));
  });
});
