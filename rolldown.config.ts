import { cpSync, readdirSync, readFileSync } from "node:fs";
import { basename, isAbsolute, resolve } from "node:path";
import { defineConfig } from "rolldown";

const SUBPATHS = ["components", "files", "graph", "observers", "shell", "web"];
const DAGRE_LICENCE = readFileSync("node_modules/@dagrejs/dagre/LICENSE", "utf8");

// Output is flat, so any module reaches `src/**/x.worker.ts` as `ownFile("x.worker.js")`.
const workers = readdirSync("src", { recursive: true, encoding: "utf8" }).filter((path) => path.endsWith(".worker.ts"));

/**
 * V8 folds a module's constants into the code that uses them, unless they are exported or declared with `var`, as the
 * bundler declares classes. So a chunk exports copies. That is a tenth of what the engine costs for each item.
 */
function exportCopies(chunk: string): string {
  const code = chunk.replace(/^var (?=[\w$]+ = class\b)/gm, "const ");
  const constants = new Set(Array.from(code.matchAll(/^const ([\w$]+) =/gm), ([, name]) => name));
  return code.replace(/^export \{ (.+) \};$/m, (_, list: string) => {
    const names = list.split(", ").map((entry) => entry.split(" as "));
    const copies = names.filter(([name]) => constants.has(name)).map(([name]) => `const ${name}$copy = ${name};\n`);
    const entries = names.map(([name, as = name]) => `${name}${constants.has(name) ? "$copy" : ""} as ${as}`);
    return `${copies.join("")}export { ${entries.join(", ")} };`;
  });
}

// Bundled because Node's cost to load a module, not its size, decides how fast a program starts.
const library = defineConfig({
  input: {
    index: "src/index.ts",
    cli: "src/cli/main.ts",
    ...Object.fromEntries(SUBPATHS.map((name) => [name, `src/${name}/index.ts`])),
    ...Object.fromEntries(workers.map((path) => [basename(path, ".ts"), `src/${path}`])),
  },
  platform: "node",
  resolve: { alias: { msgpackr: resolve("src/codec/bundled-msgpackr.js") } },
  external: (id) => id !== "msgpackr" && !id.startsWith(".") && !id.startsWith("src/") && !isAbsolute(id),
  output: {
    dir: "dist",
    cleanDir: true,
    // Its entry point is CommonJS, which each thread would have to scan for exports.
    paths: { udsv: "udsv/dist/uDSV.mjs" },
    minifyInternalExports: false,
    // Every thread scans all this text as it starts. Editors get the comments from the type declarations.
    comments: { jsdoc: false },
    // Each group takes all that its module imports. Left to itself, the bundler cuts the core into two dozen files.
    codeSplitting: {
      groups: [
        { name: "core", test: /src[\\/]index\.ts$/, priority: 2 },
        { name: "own-file", test: /src[\\/].*[\\/](own-file|import-lock)\.ts$/, priority: 1.5 },
        { name: "codec", test: /src[\\/]codec[\\/]codec\.ts$/, priority: 1 },
        { name: "loader", test: /src[\\/]workers[\\/]module-loader[\\/]load-module\.ts$/, priority: 0.5 },
        {
          name: "text",
          test: /src[\\/]text[\\/](csv-table|output|json-text|json-exact|json-array)\.ts$/,
          priority: 0.25,
        },
        { name: "steps", test: /src[\\/]workers[\\/](executor|find-program)\.ts$/ },
      ],
    },
  },
  plugins: [
    { name: "constant-exports", renderChunk: exportCopies },
    {
      // Not a dependency, because its install script, which it does not need, would stop pnpm and npm 12 for approval.
      name: "sqlite-addon",
      writeBundle() {
        for (const part of ["prebuilds", "LICENSE"]) {
          cpSync(`node_modules/@photostructure/sqlite/${part}`, `dist/sqlite/${part}`, { recursive: true });
        }
      },
    },
    {
      name: "msgpackr-files",
      generateBundle() {
        const licence = readFileSync("node_modules/msgpackr/LICENSE");
        this.emitFile({ type: "asset", fileName: "msgpackr.LICENSE", source: licence });
        // The addon's loader takes the names of the packages of binaries from this one.
        const manifest = JSON.stringify({ name: "msgpackr-extract" });
        this.emitFile({ type: "asset", fileName: "msgpackr-extract/package.json", source: manifest });
      },
    },
  ],
});

// On its own, so that the thread in which Node 22 runs module hooks loads one small file.
const hooks = defineConfig({
  input: { "module-hooks": "src/workers/module-loader/hooks.ts" },
  platform: "node",
  output: { dir: "dist" },
});

const page = defineConfig({
  input: { page: "ui/main.ts" },
  platform: "browser",
  output: { dir: "dist/inspector", minify: true, postBanner: `/*! Includes dagre.\n${DAGRE_LICENCE}*/` },
  plugins: [
    {
      name: "static-files",
      generateBundle() {
        for (const fileName of ["index.html", "page.css", "icon.svg"]) {
          this.emitFile({ type: "asset", fileName, source: readFileSync(`ui/${fileName}`) });
        }
      },
    },
  ],
});

// In this order, since the first empties dist/.
export default [library, hooks, page];
