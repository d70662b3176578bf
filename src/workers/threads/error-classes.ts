import { setImmediate } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { importErrorClasses, registerErrorClasses } from "../../codec/error-classes.js";
import type { Program } from "../../flow/program.js";
import { isLoaded, modulePath } from "../module-loader/load-module.js";
import { classesNamedBy, functionsOf } from "./named-errors.js";

const imported = new Set<string>();
const inspected = new WeakSet<Program>();

/** Whether this thread has the classes that the module at this path exports. */
export function knowsErrorClasses(path: string, program: Program): boolean {
  return imported.has(path) || inspected.has(program) || isLoaded(path);
}

/**
 * Lets decoded errors have the classes that a module exports. A module that awaits the run at its top level cannot be
 * imported until the run ends, so the classes that the flow's functions name stand in for its exports.
 */
export async function learnErrorClasses(module: string | URL, program: Program): Promise<void> {
  const path = modulePath(module);
  if (knowsErrorClasses(path, program)) return;
  const importing = importErrorClasses(pathToFileURL(path).href, path).then(() => imported.add(path));
  // If the module has been evaluated, its import takes no longer than that of a built-in one.
  await Promise.race([importing, import("node:os").then(() => setImmediate())]);
  if (knowsErrorClasses(path, program)) return;
  const named = Object.values(await classesNamedBy(functionsOf(program)));
  registerErrorClasses(Object.fromEntries(named.map((Class) => [Class.name, Class])), path);
  inspected.add(program);
}
