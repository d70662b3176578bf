/** The versions of the packages that a file can reach, found as Node finds them. */
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";

interface Manifest {
  readonly version?: string;
  readonly dependencies?: object;
  readonly optionalDependencies?: object;
}

/** Each package's folder, with its name and version. A large tree takes long to read, so it is kept for its manifest. */
const trees = new Map<string, Map<string, readonly [name: string, version: string]>>();

/** The real folder of the package with this name, as a file in `folder` sees it. */
export function findPackage(name: string, folder: string): string | undefined {
  const candidate = join(folder, "node_modules", name);
  if (existsSync(candidate)) return realpathSync(candidate);
  return dirname(folder) === folder ? undefined : findPackage(name, dirname(folder));
}

/** For packages given by folder and name, the versions of each one that they lead to, by its name. */
export function versionsOf(packages: ReadonlyMap<string, string>): Map<string, string> {
  const versions = new Map<string, string[]>();
  for (const [name, version] of [...packages].flatMap(([folder, name]) => [...treeOf(folder, name).values()])) {
    versions.set(name, [...new Set([...(versions.get(name) ?? []), version])].sort());
  }
  return new Map([...versions].map(([name, all]) => [name, all.join()]));
}

export function dependenciesOf(folder: string): string[] {
  const { dependencies, optionalDependencies } = manifestOf(folder);
  return Object.keys({ ...dependencies, ...optionalDependencies });
}

function treeOf(root: string, name: string): Map<string, readonly [string, string]> {
  const entryOf = (folder: string, name: string): [string, string] => [name, manifestOf(folder).version ?? ""];
  const key = [root, ...entryOf(root, name)].join();
  if (trees.has(key)) return trees.get(key)!;
  const tree = new Map([[root, entryOf(root, name)]]);
  for (const folder of tree.keys()) {
    for (const dependency of dependenciesOf(folder)) {
      const found = findPackage(dependency, folder);
      if (found !== undefined && !tree.has(found)) tree.set(found, entryOf(found, dependency));
    }
  }
  trees.set(key, tree);
  return tree;
}

function manifestOf(folder: string): Manifest {
  const file = join(folder, "package.json");
  return existsSync(file) ? (JSON.parse(readFileSync(file, "utf8").trim()) as Manifest) : {};
}
