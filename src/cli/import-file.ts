import type { Program } from "../flow/program.js";
import { definitions } from "../support/definitions.js";
import { loadModule, type ModuleExports } from "../workers/module-loader/load-module.js";
import { guardRuns, runsOnImport } from "../workers/run-guard.js";
import { UsageError } from "./exit.js";
import { loadError } from "./load-error.js";
import { isProgramOf, isWorkOfLoadingFile } from "./own-run.js";

/** Imports a flow file, or says why it cannot. It may run other flows meanwhile, as for its settings, but not its own. */
export function importFile(file: string, path: string): Promise<ModuleExports> {
  return new Promise((done, fail) => {
    const stuck = (): void => fail(new UsageError(`${file} never finished loading: a top-level await never settles`));
    const refuse = (error: Error): void => fail(new UsageError(error.message));
    const started = new Set<Program>();
    const isItsWork = (program: Program): boolean => {
      started.add(program);
      return isWorkOfLoadingFile(path, program);
    };
    const onLoaded = (exports: ModuleExports): void => {
      const isOwn = (program: Program): boolean => isProgramOf(exports.default, program);
      guardRuns(file, isOwn, refuse);
      if ([...started].some(isOwn)) refuse(runsOnImport(file));
      else done(exports);
    };
    process.once("beforeExit", stuck);
    guardRuns(file, isItsWork, refuse);
    definitions.isRecording = true;
    loadModule(path)
      .finally(() => (definitions.isRecording = false))
      .then(onLoaded, (cause) => fail(loadError(file, path, cause)))
      .catch(fail)
      .finally(() => process.off("beforeExit", stuck));
  });
}
