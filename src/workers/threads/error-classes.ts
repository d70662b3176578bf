import { clearTimeout, setTimeout } from "node:timers";
import { pathToFileURL } from "node:url";
import { registerErrorClasses } from "../../codec/error-classes.js";
import { isLoaded, modulePath } from "../module-loader/load-module.js";

/** A module that awaits the run at its top level cannot be imported until the run ends. */
const IMPORT_PATIENCE_MS = 100;

const learned = new Set<string>();

/** Whether this thread has the classes that the module at this path exports. */
export function knowsErrorClasses(path: string): boolean {
  return learned.has(path) || isLoaded(path);
}

/** Lets decoded errors have the classes that a module exports. If it cannot be imported they have built-in ones. */
export async function learnErrorClasses(module: string | URL): Promise<void> {
  if (isLoaded(module)) return;
  const path = modulePath(module);
  let timer;
  await Promise.race([
    // Node's own import gives the instance that the caller has.
    import(pathToFileURL(path).href).then(
      (exports: object) => {
        registerErrorClasses(exports, path);
        learned.add(path);
      },
      () => {},
    ),
    new Promise((resolve) => (timer = setTimeout(resolve, IMPORT_PATIENCE_MS))),
  ]);
  clearTimeout(timer);
}
