/** Says why a flow file does not load, and where: Node names no line for a syntax error or a failed import. */
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { messageOf } from "../errors/message.js";
import { checkSyntax } from "../workers/module-loader/compile.js";
import { isOwnSpecifier, listEntryPoints } from "../workers/module-loader/entry-points.js";
import { sourceFiles } from "../workers/module-loader/source-files.js";
import { UsageError } from "./exit.js";
import { userFrames } from "../support/source-location.js";

export function loadError(file: string, path: string, thrown: unknown): UsageError {
  let cause = thrown;
  try {
    if (thrown instanceof Error && userFrames(thrown.stack).length === 0) locate(thrown, path);
  } catch (located) {
    cause = located;
  }
  const reason = messageOf(cause)
    .replace(/\nRequire stack:.*/s, "")
    .trim();
  return new UsageError(`${file} does not load: ${reason}${adviceFor(reason)}`, { cause });
}

function adviceFor(reason: string): string {
  const [, specifier] = /^The requested module '([^.].*)' does not provide an export/.exec(reason) ?? [];
  if (specifier === undefined) return "";
  if (isOwnSpecifier(specifier)) return `. ${listEntryPoints()}`;
  return ". If it is CommonJS, import its default export and take the name from that";
}

/** Adds the import that the error is about to its stack, or throws a syntax error that has its place. */
function locate(error: Error, entry: string): void {
  const files = sourceFiles(entry);
  const mentions = (text: string): boolean => (error.stack ?? "").includes(text);
  const [, missingName = ""] = /export (?:named )?'(?!default')([\w$]+)'/.exec(error.message) ?? [];
  // Node names the importer, and either the specifier or the path that it made of it.
  for (const { path, text, imports } of files) {
    const failed = imports.find(({ specifier, statement }) => {
      if (specifier === undefined || !statement.includes(missingName)) return false;
      if (isOwnSpecifier(specifier) && mentions(`"${specifier}"`)) return true;
      if (![`imported from ${path}`, `${path}:`, `${pathToFileURL(path).href}:`].some(mentions)) return false;
      return mentions(`'${specifier}'`) || mentions(`'${resolve(dirname(path), specifier)}'`);
    });
    if (!failed) continue;
    error.stack += `\n    at ${path}:${text.slice(0, text.indexOf(failed.statement)).split("\n").length}:1`;
    return;
  }
  if (error instanceof SyntaxError) for (const { path, text } of files) if (text !== "") checkSyntax(path);
}
