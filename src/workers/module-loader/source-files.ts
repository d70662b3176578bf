/** The user's own files that a module imports, found without running it. */
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import type * as Lexer from "es-module-lexer";
import { orUndefined } from "../../support/or-undefined.js";
import { requireDependency } from "../../support/own-file.js";
import { toJavaScript } from "./compile.js";
import { isOwnSpecifier } from "./entry-points.js";
import { findSource } from "./hooks.js";
import { isInstalled } from "./project.js";

export interface SourceFile {
  readonly path: string;
  readonly text: string;
  readonly imports: readonly Import[];
  readonly isCommonJs: boolean;
}

export interface Import {
  /** Missing if it is computed. */
  readonly specifier: string | undefined;
  /** If it is computed by a template: that, with `*` for each substitution. */
  readonly pattern: string | undefined;
  readonly statement: string;
  /** The file that it leads to, if that is known. */
  readonly path: string | undefined;
}

/**
 * The module at `entry`, then all that it reaches outside node_modules, by `import` or `import()`. A `require` is
 * not followed, nor a computed specifier, except to the files that `candidatesFor` gives.
 */
export function sourceFiles(entry: string, candidatesFor?: (each: Import, importer: string) => string[]): SourceFile[] {
  const paths = new Set(existsSync(entry) ? [entry] : []);
  const files = [];
  for (const path of paths) {
    const file = readSourceFile(path);
    files.push(file);
    for (const each of file.imports) {
      const targets = each.path === undefined ? (candidatesFor?.(each, path) ?? []) : [each.path];
      for (const target of targets) if (!isInstalled(target)) paths.add(target);
    }
  }
  return files;
}

export function readSourceFile(path: string): SourceFile {
  if (/\.(json|node|wasm)$/.test(path)) return { path, text: "", imports: [], isCommonJs: false };
  // The lexer reads TypeScript, but not JSX.
  const text = orUndefined(() => (/\.[jt]sx$/.test(path) ? toJavaScript(path) : readFileSync(path, "utf8"))) ?? "";
  const [found, , , isEsModule] = lex(text);
  const imports = found.flatMap((each) => {
    if (each.type === "import-meta" || (each.type !== "dynamic" && each.typeOnly)) return [];
    const pattern = each.type === "dynamic" && each.glob ? each.specifier : undefined;
    const specifier = pattern === undefined ? each.specifier : undefined;
    const statement = text.slice(each.importStart, each.importEnd);
    return { specifier, pattern, statement, path: specifier === undefined ? undefined : locate(specifier, path) };
  });
  return { path, text, imports, isCommonJs: !isEsModule || path.endsWith(".cts") };
}

/** The names that a static import or re-export takes, or `undefined` if it can reach them all. */
export function importedNames({ statement }: Import): string[] | undefined {
  // The lexer lists the names of exports only, and a re-export is an import but for its keyword.
  const [, exports] = lex(`export${statement.slice("import".length)}`);
  const names = exports.flatMap((each) =>
    each.type === "reexport" && each.importName !== null ? each.importName : [],
  );
  return names.length > 0 && names.length === exports.length ? names : undefined;
}

/** A file with a mistake counts as empty. Importing it reports the mistake. */
function lex(text: string): ReturnType<typeof Lexer.parse> {
  const { parse } = requireDependency<typeof Lexer>("es-module-lexer");
  return orUndefined(() => parse(text)) ?? [[], [], false, false];
}

function locate(specifier: string, importer: string): string | undefined {
  if (isBuiltin(specifier) || isOwnSpecifier(specifier)) return undefined;
  // A package of the same workspace is a link out of node_modules.
  return orUndefined(() => realpathSync(findSource(specifier, importer) ?? createRequire(importer).resolve(specifier)));
}
