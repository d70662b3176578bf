import { existsSync, realpathSync } from "node:fs";
import Module, { createRequire } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { registerErrorClasses } from "../../codec/error-classes.js";
import { isNodeAtLeast } from "../../support/node-version.js";
import { orUndefined } from "../../support/or-undefined.js";
import { ownFile } from "../../support/own-file.js";
import { toJavaScript } from "./compile.js";
import { entryPoint, isOwnSpecifier } from "./entry-points.js";
import * as hooks from "./hooks.js";
import { hookLoaderOfNode20 } from "./node-20.js";
import { isTypeScript } from "./project.js";
import { sourceFiles, type SourceFile } from "./source-files.js";

export type ModuleExports = Record<string, unknown>;

/** Parts of `node:module` that its types for Node 20 lack. */
const NodeModule = Module as unknown as {
  registerHooks(hooks: object): void;
  _resolveFilename: (specifier: string, parent?: { filename?: string }, ...rest: unknown[]) => string;
  _extensions: Record<string, (module: { _compile(code: string, path: string): void }, path: string) => void>;
};

const loaded = new Map<string, Promise<ModuleExports>>();
let hasHooks = false;

/** The absolute path of a module given as a path, a file URL or the text of one. If it is not built, its source's. */
export function modulePath(module: string | URL): string {
  const path = typeof module === "string" && !module.startsWith("file:") ? resolve(module) : fileURLToPath(module);
  const found = [path, ...hooks.sourcesOf(path)].find(existsSync);
  return found === undefined ? path : realpathSync(found);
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
    const advice = "If the program is bundled, build that module as an entry point of its own, and name the built file";
    throw Object.assign(new Error(`There is no file ${path}. ${advice}`), { code: "ERR_MODULE_NOT_FOUND" });
  }
  if (!hasHooks) installHooks(path);
  const namespace = (await import(pathToFileURL(path).href)) as ModuleExports;
  // Node makes a default export of all that CommonJS exports. What was compiled from an ES module says so.
  const isCompiled = (namespace.default as ModuleExports | undefined)?.__esModule === true;
  const exports = isCompiled ? (namespace.default as ModuleExports) : namespace;
  registerErrorClasses(exports, path);
  return exports;
}

function installHooks(path: string): void {
  // Earlier versions of `registerHooks` change how CommonJS packages load.
  if (isNodeAtLeast(24, 15)) NodeModule.registerHooks(hooks);
  // Hooks may take a thread, so plain JavaScript does without.
  else if (isTypeScript(path) || !sourceFiles(path).every(loadsWithoutHooks)) installOlderHooks();
  else return;
  hasHooks = true;
  // So that stacks give the lines of TypeScript files.
  process.setSourceMapsEnabled(true);
}

function installOlderHooks(): void {
  if (!hookLoaderOfNode20()) Module.register(pathToFileURL(ownFile("module-hooks.js")));
  // `require` does not go through them.
  const next = NodeModule._resolveFilename;
  NodeModule._resolveFilename = (specifier, parent, ...rest) => {
    if (isOwnSpecifier(specifier)) return entryPoint(specifier);
    const source = parent?.filename?.endsWith(".cts") ? hooks.findSource(specifier, parent.filename) : undefined;
    return next.call(Module, source ?? specifier, parent, ...rest);
  };
  NodeModule._extensions[".cts"] = (module, path) => module._compile(toJavaScript(path), path);
}

function loadsWithoutHooks({ path, imports, isCommonJs }: SourceFile): boolean {
  // What CommonJS requires is not known.
  if (hooks.needsLoadHook(path) || (isCommonJs && installedCopy(path) !== entryPoint("millrace"))) return false;
  return imports.every(({ specifier, path: target }) => {
    if (specifier === undefined || (target !== undefined && isTypeScript(target))) return false;
    if (isOwnSpecifier(specifier)) return installedCopy(path) === entryPoint("millrace");
    if (!hooks.isRelative(specifier)) return target !== undefined || !specifier.startsWith("#");
    return fileURLToPath(new URL(specifier, pathToFileURL(path))) === target;
  });
}

function installedCopy(path: string): string | undefined {
  return orUndefined(() => createRequire(path).resolve("millrace"));
}
