import { readFileSync } from "node:fs";
import { messageOf } from "../errors/message.js";
import { compile } from "../flow/compile.js";
import { isFlow } from "../flow/flow.js";
import type { Program } from "../flow/program.js";
import { loadModule, type ModuleExports } from "../workers/module-loader/load-module.js";
import { guardRuns, runsOnImport } from "../run/run-guard.js";
import { UsageError } from "./exit.js";

/** Imports a flow file, or says why it cannot. It may run other flows meanwhile, as for its settings, but not its own. */
export function importFile(file: string, path: string): Promise<ModuleExports> {
  return new Promise((done, fail) => {
    const stuck = (): void => fail(new UsageError(`${file} never finished loading: a top-level await never settles`));
    const refuse = (error: Error): void => fail(new UsageError(error.message));
    const started = new Set<Program>();
    const looksLikeItsWork = (program: Program): boolean => {
      started.add(program);
      return isScript(readFileSync(path, "utf8"));
    };
    const onLoaded = (exports: ModuleExports): void => {
      const isOwn = ({ fingerprint }: Program): boolean =>
        isFlow(exports.default) && fingerprint === compile(exports.default).fingerprint;
      guardRuns(file, isOwn, refuse);
      if ([...started].some(isOwn)) refuse(runsOnImport(file));
      else done(exports);
    };
    process.once("beforeExit", stuck);
    guardRuns(file, looksLikeItsWork, refuse);
    loadModule(path)
      .then(onLoaded, (cause) => fail(new UsageError(`${file} does not load: ${reasonOf(cause, path)}`, { cause })))
      .catch(fail)
      .finally(() => process.off("beforeExit", stuck));
  });
}

/**
 * Whether a file has no default export, or hands that to `run`, `start` or `stream`. Only the text can tell in time,
 * since a module that awaits a run has no exports until the run is over.
 */
function isScript(source: string): boolean {
  const code = source.replace(/^\s*(?:\/\/|\/?\*).*/gm, "");
  const exported =
    /\bexport\s+default\s+([\w$]+(?=\s*;|\s*$(?!\s*\.)))?|([\w$]+)\s+as\s+default\b|{\s*default\s*}/m.exec(code);
  if (!exported) return true;
  const name = exported[1] ?? exported[2];
  return [...code.matchAll(/\b(?:run|start|stream)\(\s*([\w$]+)\s*[,)]/g)].some(([, given]) => given === name);
}

/** Without the places that a loader puts in its message: the report shows the line. */
function reasonOf(cause: unknown, path: string): string {
  if (cause instanceof TypeError && /\brequire\(["']millrace/.test(readFileSync(path, "utf8"))) {
    return 'Millrace is an ES module. Write import { flow } from "millrace", and export default';
  }
  return messageOf(cause)
    .replace(/^ParseError: (.*?)\s*\n.*$/s, "$1")
    .replace(/\nRequire stack:.*/s, "");
}
