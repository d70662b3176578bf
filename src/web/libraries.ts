import type * as Htmlparser from "htmlparser2";
import { requireDependency } from "../support/own-file.js";

/** Loads a dependency when synchronous code first needs it, so that a program pays only for those that it uses. */
export function onFirstUse<Library>(name: string): () => Library {
  let library: Library | undefined;
  return () => (library ??= requireDependency<Library>(name));
}

export const htmlparser = onFirstUse<typeof Htmlparser>("htmlparser2");
