/**
 * Hooks for Node's module loader. They only find and transform files; Node links and evaluates them. They work both in
 * the importing thread, where `next` is synchronous, and in the thread that Node 22 runs hooks in.
 */
import { existsSync, readFileSync, statSync } from "node:fs";
import { isBuiltin, type LoadHook, type ResolveHook } from "node:module";
import { extname } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import type * as Lexer from "es-module-lexer";
import { orUndefined } from "../../support/or-undefined.js";
import { requireDependency } from "../../support/own-file.js";
import { isThenable } from "../../support/thenable.js";
import { toJavaScript } from "./compile.js";
import { entryPoint, isOwnSpecifier } from "./entry-points.js";
import { isInModulePackage, isInstalled, isTypeScript, tsconfigOf } from "./project.js";

/** The sources from which `tsc` makes a file with each extension. */
const SOURCES: Record<string, string[]> = {
  ".js": [".ts", ".tsx"],
  ".jsx": [".tsx"],
  ".mjs": [".mts"],
  ".cjs": [".cts"],
};
const IMPLIED_EXTENSIONS = [".ts", ".tsx", ".js", ".mjs", ".cjs", ".mts", ".cts", ".json"];

export const isRelative = (specifier: string): boolean => /^(\.\.?(\/|$)|\/|file:)/.test(specifier);

export const resolve: ResolveHook = (specifier, context, next) => {
  if (isOwnSpecifier(specifier)) return { url: pathToFileURL(entryPoint(specifier)).href, shortCircuit: true };
  const importer = pathOf(context.parentURL);
  if (importer === undefined || (isRequire(context) && !isTypeScript(importer))) return next(specifier, context);
  const found = findSource(specifier, importer);
  if (found !== undefined && found.endsWith(".json") && isTypeScript(importer)) {
    return { url: pathToFileURL(found).href, importAttributes: { type: "json" }, shortCircuit: true };
  }
  // `require` takes a path and no URL, and `import` takes a URL.
  const follow = (path: string): ReturnType<ResolveHook> =>
    next(isRequire(context) ? path : pathToFileURL(path).href, context);
  if (found !== undefined && !/[?#]/.test(specifier.slice(1))) return follow(found);
  // A package's `imports` or `exports` may name a file that is not built yet.
  const retry = (error: unknown): ReturnType<ResolveHook> => {
    const missing = pathOf((error as { url?: string } | undefined)?.url);
    const source = missing && firstFile(sourcesOf(missing));
    if (source) return follow(source);
    throw error;
  };
  try {
    const resolved = next(specifier, context);
    return isThenable(resolved) ? Promise.resolve(resolved).catch(retry) : resolved;
  } catch (error) {
    return retry(error);
  }
};

export const load: LoadHook = (url, context, next) => {
  const path = pathOf(url);
  if (path === undefined || !needsLoadHook(path)) return next(url, context);
  if (path.endsWith(".cts") && !isRequire(context))
    return { format: "module", source: facadeOf(path), shortCircuit: true };
  const source = isTypeScript(path) ? toJavaScript(path) : readFileSync(path, "utf8");
  return { format: path.endsWith(".cts") ? "commonjs" : "module", source, shortCircuit: true };
};

/** TypeScript, or an ES module in a folder that does not declare them, as after `npm init`. */
export function needsLoadHook(path: string): boolean {
  if (isTypeScript(path)) return true;
  return path.endsWith(".js") && !isInstalled(path) && !isInModulePackage(path) && !isCommonJs(path);
}

/** The file that a relative or aliased specifier means in a project that has not been built. */
export function findSource(specifier: string, importer: string): string | undefined {
  const isSource = isTypeScript(importer);
  if (!isSource && isInstalled(importer)) return undefined;
  const targets = isRelative(specifier)
    ? [fileURLToPath(new URL(specifier, pathToFileURL(importer)))]
    : aliasesOf(specifier, importer);
  return firstFile(
    targets.flatMap((target) => [
      // To TypeScript, a file beside its source is an old build of it.
      ...(isSource ? [...sourcesOf(target), target] : [target, ...sourcesOf(target)]),
      ...[target, `${target}/index`].flatMap((stem) => IMPLIED_EXTENSIONS.map((extension) => stem + extension)),
    ]),
  );
}

/** Aliases that lead to declarations or into node_modules only tell the type checker where a package's types are. */
function aliasesOf(specifier: string, importer: string): string[] {
  if (!isTypeScript(importer) || isBuiltin(specifier)) return [];
  const aliases = tsconfigOf(importer)?.aliases(specifier) ?? [];
  return aliases.filter((path) => !/\.d\.[cm]?ts$/.test(path) && !isInstalled(path));
}

const isRequire = ({ conditions = [] }: { conditions?: Iterable<string> }): boolean =>
  [...conditions].includes("require");

/** An ES module that requires the file. Given CommonJS by a hook, Node would run it with a `require` that does less. */
function facadeOf(path: string): string {
  const [, exports] = requireDependency<typeof Lexer>("es-module-lexer").parse(readFileSync(path, "utf8"));
  const names = exports.flatMap((each) => (each.type === "reexport-all" || each.name === "default" ? [] : each.name));
  return `import { createRequire as $createRequire } from "node:module";
    const $exports = $createRequire(import.meta.url)(import.meta.filename);
    export default $exports;
    export const { ${[...new Set(names)].join()} } = $exports;`;
}

/** As Node itself decides for a file of no stated type. */
function isCommonJs(path: string): boolean {
  const { compileFunction } = process.getBuiltinModule("node:vm");
  return orUndefined(() => compileFunction(readFileSync(path, "utf8"), ["exports", "require", "module"])) !== undefined;
}

export function sourcesOf(path: string): string[] {
  const extension = extname(path);
  return SOURCES[extension]?.map((source) => path.slice(0, -extension.length) + source) ?? [];
}

function firstFile(paths: string[]): string | undefined {
  return paths.find((path) => existsSync(path) && statSync(path).isFile());
}

function pathOf(url: string | undefined): string | undefined {
  return url?.startsWith("file:") ? fileURLToPath(url) : undefined;
}
