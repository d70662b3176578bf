import { setImmediate } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { importErrorClasses } from "../../codec/error-classes.js";
import type { Program } from "../../flow/program.js";
import { isLoaded, modulePath } from "../module-loader/load-module.js";

const imported = new Set<string>();

/** Whether this thread has the classes that the module at this path exports. */
export function knowsErrorClasses(path: string): boolean {
  return imported.has(path) || isLoaded(path);
}

/** Lets decoded errors have the classes that a module exports. */
export async function learnErrorClasses(module: string | URL, program: Program): Promise<void> {
  const path = modulePath(module);
  if (knowsErrorClasses(path)) return;
  void program;
  await Promise.race([
    importErrorClasses(pathToFileURL(path).href, path).then(() => imported.add(path)),
    import("node:os").then(() => setImmediate()),
  ]);
}
