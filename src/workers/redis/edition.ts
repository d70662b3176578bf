import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { basename, dirname, isAbsolute, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type * as Tinyglobby from "tinyglobby";
import type { Program } from "../../flow/program.js";
import { DebugSession } from "../../support/debug-session.js";
import { ownFile, requireDependency } from "../../support/own-file.js";
import { isOwnSpecifier } from "../module-loader/entry-points.js";
import { isRelative } from "../module-loader/hooks.js";
import { isInstalled, packageFolderOf } from "../module-loader/project.js";
import { sourceFiles, type Import } from "../module-loader/source-files.js";
import { dependenciesOf, findPackage, versionsOf } from "./packages.js";

/**
 * A digest of a flow file and of each of the user's files that it may load, by path from the flow file's folder, and
 * the versions of its packages. An edited function leaves a flow's structure as it was, but not this.
 */
export type Edition = Readonly<Record<string, string>>;

const SCRIPTS = "**/*.{js,mjs,cjs,jsx,ts,mts,cts,tsx}";
const PACKAGE_NAME = /^(?:@[^/]+\/)?[^/]+/;
const editions = new WeakMap<Program, Edition>();

export function editionOf(entry: string): Edition {
  const { cache } = createRequire(entry);
  const paths = new Set<string>();
  const packages = new Map<string, string>();
  const addPackage = (name: string, importer: string): void => {
    const folder = isOwnSpecifier(name) ? undefined : findPackage(name, dirname(importer));
    if (folder !== undefined) packages.set(folder, name);
  };
  for (const { path, imports } of sourceFiles(entry, candidatesFor)) {
    paths.add(path);
    for (const { specifier, pattern, path: target } of imports) {
      if (target !== undefined) paths.add(target);
      const folder = specifier === undefined && !isRelative(pattern ?? "") && packageFolderOf(path);
      for (const name of folder ? dependenciesOf(folder) : packageIn(specifier)) addPackage(name, path);
    }
  }
  // What a CommonJS file requires is known only from having run it.
  for (const path of paths) {
    for (const { filename } of isUsers(path) ? (cache[path]?.children ?? []) : []) {
      if (!filename.startsWith(ownFile("."))) paths.add(filename);
      if (isInstalled(filename)) addPackage(PACKAGE_NAME.exec(inNodeModules(filename))![0], path);
    }
  }
  // Of a package, the file that is imported counts as well as the version, which a patch leaves as it was.
  const nameOf = (path: string): string =>
    isInstalled(path) ? `node_modules/${inNodeModules(path)}` : relative(dirname(entry), path).replaceAll("\\", "/");
  return Object.fromEntries([
    ...[...versionsOf(packages)].map(([name, versions]) => [`package ${name}`, versions] as const),
    ...[...paths].filter((path) => !path.endsWith(".node")).map((path) => [nameOf(path), digestOf(path)] as const),
  ]);
}

/** For a run that names no module: the editions of the files in which the flow's offloaded functions are written. */
export function editionOfSteps(program: Program): Edition {
  if (editions.has(program) || !process.features.inspector) return editions.get(program) ?? {};
  const inspector = new DebugSession();
  const urls = program.sites.map(({ offloaded, fn }) => (offloaded && fn ? (inspector.urlOf(fn) ?? "") : ""));
  inspector.close();
  const paths = [...new Set(urls)].map((url) => (url.startsWith("file:") ? fileURLToPath(url) : url));
  const entries = paths
    .filter((path) => isAbsolute(path) && isUsers(path))
    .flatMap((path) =>
      Object.entries(editionOf(path)).map(([name, digest]): [string, string] => [
        name === basename(path) ? name : `${name}, which ${basename(path)} imports,`,
        digest,
      ]),
    );
  return editions.set(program, Object.fromEntries(entries)).get(program)!;
}

/** The files that an import may lead to, where that cannot be told from its name. */
function candidatesFor({ specifier, pattern }: Import, importer: string): string[] {
  const find = (cwd: string, glob = SCRIPTS): string[] =>
    requireDependency<typeof Tinyglobby>("tinyglobby")
      .globSync(glob, { cwd, absolute: true, ignore: "**/node_modules", followSymbolicLinks: false })
      .map((each) => resolve(each));
  if (pattern?.startsWith(".")) {
    const folder = resolve(dirname(importer), dirname(pattern.slice(0, pattern.indexOf("*") + 1)));
    return find(folder, pattern.endsWith(".json") ? "**/*.json" : SCRIPTS);
  }
  if (specifier === undefined) return find(packageFolderOf(importer) ?? dirname(importer));
  // A package of the same workspace that `require` cannot resolve.
  const linked = packageIn(specifier).map((name) => findPackage(name, dirname(importer)));
  return linked.flatMap((folder) => (folder === undefined || isInstalled(folder) ? [] : find(folder)));
}

function packageIn(specifier: string | undefined): string[] {
  if (!specifier || isRelative(specifier) || isBuiltin(specifier) || isOwnSpecifier(specifier)) return [];
  return [PACKAGE_NAME.exec(specifier)![0]];
}

function inNodeModules(path: string): string {
  return path.replaceAll("\\", "/").split("/node_modules/").at(-1)!;
}

/**
 * A file that is not the same in both. One that only one side has does not count: that side may be a build of the same
 * source, or gather several flows. An import that was added or removed shows in the file that has it.
 */
export function differingFile(ours: Edition, theirs: Edition): string | undefined {
  return Object.keys(ours).find((name) => Object.hasOwn(theirs, name) && theirs[name] !== ours[name]);
}

function isUsers(path: string): boolean {
  return !isInstalled(path) && !path.startsWith(ownFile("."));
}

/** Line ends do not count, since a checkout may convert them. */
function digestOf(path: string): string {
  const text = existsSync(path) ? readFileSync(path, "latin1") : "";
  return createHash("sha256").update(text.replaceAll("\r", "")).digest("base64");
}
