import { setImmediate } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { isModuleNamespaceObject } from "node:util/types";
import { importErrorClasses, registerErrorClasses } from "../../codec/error-classes.js";
import type { Program } from "../../flow/program.js";
import type { AnyFunction } from "../../support/inspector.js";
import { isLoaded, modulePath } from "../module-loader/load-module.js";

const imported = new Set<string>();
const inspected = new WeakSet<Program>();

/** Whether this thread has the classes that the module at this path exports. */
export function knowsErrorClasses(path: string, program: Program): boolean {
  return imported.has(path) || inspected.has(program) || isLoaded(path);
}

/**
 * Lets decoded errors have the classes that a module exports. A module that awaits the run at its top level cannot be
 * imported until the run ends, so its classes are taken from the variables that the flow's functions can see.
 */
export async function learnErrorClasses(module: string | URL, program: Program): Promise<void> {
  const path = modulePath(module);
  if (knowsErrorClasses(path, program)) return;
  const importing = importErrorClasses(pathToFileURL(path).href, path).then(() => imported.add(path));
  // If the module has been evaluated, its import takes no longer than that of a built-in one.
  await Promise.race([importing, import("node:os").then(() => setImmediate())]);
  if (knowsErrorClasses(path, program)) return;
  const { Inspector } = await import("../../support/inspector.js");
  if (knowsErrorClasses(path, program) || !process.features.inspector) return;
  const inspector = new Inspector();
  try {
    // A later class replaces an earlier one of the same name, so the nearest scopes come last.
    for (const { object } of functionsOf(program).flatMap((fn) => inspector.scopesOf(fn).reverse())) {
      for (const namespace of Object.values(object).filter(isModuleNamespaceObject))
        register(namespace as object, path);
      register(object, path);
    }
  } finally {
    inspector.close();
  }
  inspected.add(program);
}

/** The functions of a flow, ending with those whose job it is to test errors. */
function functionsOf({ sites }: Program): AnyFunction[] {
  const options = sites.flatMap(({ arrow, behaviour }) => [arrow.options, behaviour?.options.retry ?? {}]);
  const candidates = [...sites.map(({ fn }) => fn), ...options.flatMap((each): unknown[] => Object.values(each))];
  return [...new Set(candidates)].filter((value): value is AnyFunction => typeof value === "function");
}

function register(variables: object, path: string): void {
  try {
    registerErrorClasses(variables, path);
  } catch {
    // A module that is still being evaluated has exports that cannot be read yet.
  }
}
