import { clearTimeout, setTimeout } from "node:timers";
import { pathToFileURL } from "node:url";
import { registerErrorClasses } from "../codec/error-classes.js";
import { isLoaded, modulePath } from "./load-module.js";

/** A module that awaits the run at its top level cannot be imported until the run ends. */
const IMPORT_PATIENCE_MS = 100;

/** Lets decoded errors have the classes that a module exports. If it cannot be imported they have built-in ones. */
export async function learnErrorClasses(module: string | URL): Promise<void> {
  if (isLoaded(module)) return;
  let timer;
  await Promise.race([
    // Node's own import gives the instance that the caller has.
    import(pathToFileURL(modulePath(module)).href).then(registerErrorClasses, () => {}),
    new Promise((resolve) => (timer = setTimeout(resolve, IMPORT_PATIENCE_MS))),
  ]);
  clearTimeout(timer);
}
