/** Turns one TypeScript file into JavaScript with TypeScript's own compiler, which is loaded only if the cache misses. */
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { extname, join } from "node:path";
import { pathToFileURL } from "node:url";
import type TypeScript from "typescript";
import { orUndefined } from "../../support/or-undefined.js";
import { requireDependency } from "../../support/own-file.js";
import { tsconfigOf } from "./project.js";

/** As tsconfig.json writes them. */
type Options = Record<string, unknown>;

/** The options that change what code does. The target and the module format are Node's to decide. */
const HEEDED_OPTIONS = new Set([
  "emitDecoratorMetadata",
  "experimentalDecorators",
  "jsx",
  "jsxFactory",
  "jsxFragmentFactory",
  "jsxImportSource",
  "useDefineForClassFields",
  "verbatimModuleSyntax",
]);
/** Under these, fields are assigned and not defined, unless the project says otherwise. */
const OLD_TARGET = /^es([356]|201\d|202[01])$/i;

export function toJavaScript(path: string): string {
  const source = readFileSync(path, "utf8");
  const options = optionsFor(path);
  const { version } = requireDependency<{ version: string }>("typescript/package.json");
  return cached(path, JSON.stringify([path, version, options, source]), () => transpile(path, source, options));
}

/** Throws a `SyntaxError` whose stack gives its place. Node's own does not, for a file that `import()` loads. */
export function checkSyntax(path: string): void {
  transpile(path, readFileSync(path, "utf8"), optionsFor(path));
}

function optionsFor(path: string): Options {
  const { options = {} } = tsconfigOf(path) ?? {};
  return {
    // So Node 20 gets decorators and `using` in a form that it can run, and all else stays as it was written.
    target: "es2023",
    module: path.endsWith("x") ? "esnext" : "nodenext",
    sourceMap: true,
    useDefineForClassFields: !OLD_TARGET.test(options.target ?? ""),
    ...Object.fromEntries(Object.entries(options).filter(([name]) => HEEDED_OPTIONS.has(name))),
  };
}

function transpile(path: string, source: string, options: Options): string {
  const ts = requireDependency<typeof TypeScript>("typescript");
  // The compiler takes the module format from the name.
  const fileName = `module${extname(path).replace(/^\.ts$/, ".mts")}`;
  const output = ts.transpileModule(source, {
    fileName,
    compilerOptions: options as TypeScript.CompilerOptions,
    reportDiagnostics: true,
  });
  const problem = output.diagnostics?.find(({ file }) => file);
  if (problem) {
    const { line, character } = problem.file!.getLineAndCharacterOfPosition(problem.start!);
    const error = new SyntaxError(ts.flattenDiagnosticMessageText(problem.messageText, " "));
    throw Object.assign(error, { stack: `${String(error)}\n    at ${path}:${line + 1}:${character + 1}` });
  }
  const map = { ...(JSON.parse(output.sourceMapText!) as object), sources: [pathToFileURL(path).href] };
  const mapUrl = `data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString("base64")}`;
  return output.outputText.replace(/module\.\w+\.map$/, mapUrl);
}

/**
 * One entry for each path, which ends in all that it was made from, so edits do not make the cache grow. What is cached
 * is later run, so it is kept in the user's own folder, and never in the shared temporary one. A cache that
 * cannot be used only costs time.
 */
function cached(path: string, inputs: string, make: () => string): string {
  const suffix = `\n// ${inputs}`;
  const home = orUndefined(
    () => process.env.XDG_CACHE_HOME || join(process.getBuiltinModule("node:os").homedir(), ".cache"),
  );
  if (!home) return make();
  const entry = join(home, "millrace", `${shortHash(path)}.js`);
  const stored = orUndefined(() => readFileSync(entry, "utf8"));
  if (stored?.endsWith(suffix)) return stored.slice(0, -suffix.length);
  const code = make();
  orUndefined(() => {
    mkdirSync(join(home, "millrace"), { recursive: true, mode: 0o700 });
    const draft = `${entry}.${Math.random()}`;
    writeFileSync(draft, code + suffix);
    renameSync(draft, entry);
  });
  return code;
}

/** FNV-1a. Two paths that collide only evict each other, and `node:crypto` would add milliseconds to each thread's start. */
function shortHash(text: string): string {
  const hash = Buffer.from(text).reduce((sum, byte) => Math.imul(sum ^ byte, 0x01000193), 0x811c9dc5);
  return (hash >>> 0).toString(16);
}
