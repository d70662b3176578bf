import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, relative } from "node:path";
import { ownFile } from "../../support/own-file.js";
import { isInstalled } from "../module-loader/project.js";
import { sourceFiles } from "../module-loader/source-files.js";

/**
 * A digest of a flow file and of each of the user's files that it loads, by path from the flow file's folder. An edited
 * function leaves a flow's structure as it was, but not this.
 */
export type Edition = Readonly<Record<string, string>>;

export function editionOf(entry: string): Edition {
  const { cache } = createRequire(entry);
  const paths = new Set(sourceFiles(entry).map(({ path }) => path));
  // What a CommonJS file requires is known only from having run it.
  for (const path of paths) {
    for (const { filename } of cache[path]?.children ?? []) if (isUsers(filename)) paths.add(filename);
  }
  const nameOf = (path: string): string => relative(dirname(entry), path).replaceAll("\\", "/");
  return Object.fromEntries([...paths].map((path) => [nameOf(path), digestOf(path)]));
}

/**
 * A file that is not the same in both. One that only one side has does not count: that side may be a build of the same
 * source, or gather several flows. An import that was added or removed shows in the file that has it.
 */
export function differingFile(ours: Edition, theirs: Edition = {}): string | undefined {
  return Object.keys(ours).find((name) => Object.hasOwn(theirs, name) && theirs[name] !== ours[name]);
}

function isUsers(path: string): boolean {
  return !isInstalled(path) && !path.startsWith(ownFile(".")) && !path.endsWith(".node");
}

/** Line ends do not count, since a checkout may convert them. */
function digestOf(path: string): string {
  const text = existsSync(path) ? readFileSync(path, "latin1") : "";
  return createHash("sha256").update(text.replaceAll("\r", "")).digest("base64");
}
