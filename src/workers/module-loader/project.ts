/** What the package.json and tsconfig.json above a file say of it. */
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type * as GetTsconfig from "get-tsconfig";
import { requireDependency } from "../../support/own-file.js";

export interface Tsconfig {
  readonly options: GetTsconfig.TsConfigJson.CompilerOptions;
  /** The paths that `paths` and `baseUrl` make of a bare specifier, in the order to try them. */
  readonly aliases: (specifier: string) => string[];
}

export const isTypeScript = (path: string): boolean => /\.(?:[cm]?ts|[jt]sx)$/.test(path);
export const isInstalled = (path: string): boolean => /[\\/]node_modules[\\/]/.test(path);

export const packageFolderOf = nearest("package.json", dirname);

export const isInModulePackage = nearest(
  "package.json",
  (file) => (JSON.parse(readFileSync(file, "utf8").trim()) as { type?: string }).type === "module",
);

export const tsconfigOf = nearest("tsconfig.json", (path): Tsconfig => {
  const { parseTsconfig, createPathsMatcher } = requireDependency<typeof GetTsconfig>("get-tsconfig");
  const config = parseTsconfig(path);
  return { options: config.compilerOptions ?? {}, aliases: createPathsMatcher({ path, config }) ?? (() => []) };
});

/** Makes a function that reads the nearest file of this name above a path, once. */
function nearest<Result>(name: string, read: (file: string) => Result): (path: string) => Result | undefined {
  const byFolder = new Map<string, Result | undefined>();
  return function above(path): Result | undefined {
    const folder = dirname(path);
    if (folder === path) return undefined;
    if (byFolder.has(folder)) return byFolder.get(folder);
    const file = join(folder, name);
    const result = existsSync(file) ? naming(file, read) : above(folder);
    byFolder.set(folder, result);
    return result;
  };
}

function naming<Result>(file: string, read: (file: string) => Result): Result {
  try {
    return read(file);
  } catch (cause) {
    throw new Error(`${file} cannot be read: ${(cause as Error).message}`, { cause });
  }
}
