import { existsSync, mkdirSync, readFileSync, realpathSync } from "node:fs";
import { createRequire, register } from "node:module";
import { homedir } from "node:os";
import { dirname, extname, join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import type * as JitiModule from "jiti";
import { registerErrorClasses } from "../../codec/error-classes.js";

export type ModuleExports = Record<string, unknown>;

const OWN_SPECIFIER = /^millrace(\/|$)/;
/** Names that `await` and module interop look for. */
const PROBED = new Set(["then", "default", "__esModule", "toJSON"]);

const require = createRequire(import.meta.url);
const loaded = new Map<string, Promise<ModuleExports>>();
let jiti: JitiModule.Jiti | undefined;

/** The absolute path of a module given as a path, a file URL or the text of one. */
export function modulePath(module: string | URL): string {
  const path = typeof module === "string" && !module.startsWith("file:") ? resolve(module) : fileURLToPath(module);
  return existsSync(path) ? realpathSync(path) : path;
}

/**
 * Imports a user's .ts or .js file, once, from any folder. Whether or not Millrace is installed there, the file gets
 * this very copy of it. Error classes that it exports keep their class through the codec.
 */
export function loadModule(module: string | URL): Promise<ModuleExports> {
  const path = modulePath(module);
  const exports = loaded.get(path) ?? importFile(path);
  loaded.set(path, exports);
  return exports;
}

/** Whether {@link loadModule} has been asked for this module in this thread. */
export function isLoaded(module: string | URL): boolean {
  return loaded.has(modulePath(module));
}

async function importFile(path: string): Promise<ModuleExports> {
  if (!existsSync(path)) {
    throw Object.assign(new Error(`There is no file ${path}`), { code: "ERR_MODULE_NOT_FOUND" });
  }
  const installed = installedCopy(path);
  const isOwnCopy = installed === require.resolve("millrace/package.json");
  if (installed !== undefined && !isOwnCopy) redirectNativeImports();
  const exports = await (isOwnCopy && isNativeModule(path) ? importNatively(path) : importWithJiti(path));
  registerErrorClasses(exports, path);
  return exports;
}

/** Spares each thread the time that jiti takes to load, unless the file imports something that only jiti finds. */
async function importNatively(path: string): Promise<ModuleExports> {
  try {
    return (await import(pathToFileURL(path).href)) as ModuleExports;
  } catch (error) {
    const code = (error as NodeJS.ErrnoException | undefined)?.code;
    if (code === "ERR_UNKNOWN_FILE_EXTENSION" || code === "ERR_MODULE_NOT_FOUND") return importWithJiti(path);
    // Node does not say where a syntax error is, and jiti does. With no file on the stack, no code has run yet.
    if (error instanceof SyntaxError && !error.stack?.includes("file:")) return importWithJiti(path);
    throw error;
  }
}

function importWithJiti(path: string): Promise<ModuleExports> {
  // Required, not imported: importing makes Node scan all of jiti's source for its exports.
  jiti ??= (require("jiti") as typeof JitiModule).createJiti(import.meta.url, {
    fsCache: cacheFolder(),
    // It would put a proxy, 24 times as slow, on every call from one of the user's files to another.
    interopDefault: false,
    sourceMaps: true,
    // A package may import itself by name, so each subpath is this copy's, and loads only when it is asked for.
    virtualModules: new Proxy<ModuleExports>(
      {},
      { has: (_, id) => OWN_SPECIFIER.test(id as string), get: (_, id) => importOwn(id as string) },
    ),
  });
  return jiti.import(path);
}

/** jiti turns an import into a property read, so a name that is not exported would pass as `undefined`. */
async function importOwn(specifier: string): Promise<ModuleExports> {
  const { exports } = require("millrace/package.json") as { exports: object };
  const entries = Object.keys(exports).flatMap((path) => (path.includes(".json") ? [] : `millrace${path.slice(1)}`));
  const missing = (problem: string): SyntaxError =>
    new SyntaxError(`${problem}. The entry points are ${entries.join(", ")}`);
  if (!entries.includes(specifier)) throw missing(`There is no "${specifier}"`);
  const refuseOthers = new Proxy(Object.prototype, {
    get(inherited, name, receiver): unknown {
      if (typeof name === "symbol" || name in inherited || PROBED.has(name))
        return Reflect.get(inherited, name, receiver);
      throw missing(`"${specifier}" has no export named "${name}"`);
    },
  });
  return Object.setPrototypeOf({ ...((await import(specifier)) as ModuleExports) }, refuseOthers) as ModuleExports;
}

/** What is cached is later run, so it is kept in the user's own folder, and never in the shared temporary one. */
function cacheFolder(): string | false {
  try {
    const folder = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "millrace");
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return folder;
  } catch {
    return false;
  }
}

function installedCopy(path: string): string | undefined {
  try {
    return createRequire(path).resolve("millrace/package.json");
  } catch {
    return undefined;
  }
}

function isNativeModule(path: string): boolean {
  if (extname(path) !== ".js") return extname(path) === ".mjs";
  for (let folder = dirname(path); folder !== dirname(folder); folder = dirname(folder)) {
    const manifest = join(folder, "package.json");
    if (existsSync(manifest)) return /"type"\s*:\s*"module"/.test(readFileSync(manifest, "utf8"));
  }
  return false;
}

/** jiti leaves plain ES modules to Node, which would find the other copy. A hook costs a thread, so only then. */
function redirectNativeImports(): void {
  const hook = `export const resolve = (id, context, next) =>
    next(id, ${String(OWN_SPECIFIER)}.test(id) ? { ...context, parentURL: ${JSON.stringify(import.meta.url)} } : context);`;
  register(`data:text/javascript,${encodeURIComponent(hook)}`);
}
