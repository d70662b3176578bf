/** Finds what is shipped with this package, or installed for it. A bundler that inlines the package leaves both behind. */
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

let folder: string | undefined;

/** The path of a file in this package's dist/. */
export function ownFile(name: string): string {
  // The build is flat, so that is this module's own folder, unless a test has imported it from src/.
  folder ??= ["./", "../../dist/"]
    .map((path) => fileURLToPath(new URL(path, ownUrl())))
    .find((path) => existsSync(join(path, "module-hooks.js")));
  if (folder === undefined) throw inlined();
  return join(folder, name);
}

/** Loads a dependency when it is first needed. It is required, since `import` would first scan it for its exports. */
export function requireDependency<Exports>(name: string): Exports {
  try {
    return createRequire(ownUrl())(name) as Exports;
  } catch (error) {
    // Throws the better explanation, if that is the cause.
    ownFile(".");
    throw error;
  }
}

/** A CommonJS bundle has no `import.meta.url`. */
function ownUrl(): string {
  if (!import.meta.url) throw inlined();
  return import.meta.url;
}

function inlined(): Error {
  return new Error(
    "Millrace has been bundled into this program, where it cannot find its own files. " +
      "Leave it out of the bundle (with esbuild: --external:millrace), and install it where the program runs",
  );
}
