import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/** The path of a file that is shipped in this package's dist/. */
export function ownFile(name: string): string {
  return join(dirname(createRequire(import.meta.url).resolve("millrace")), name);
}
