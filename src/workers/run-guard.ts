import { FlowError } from "../errors/flow-error.js";
import type { Program } from "../flow/program.js";

/** Set while this thread has imported a flow file for its flow alone. A run that it holds back never begins or settles. */
export const runGuard: { holdsBack?: (program: Program, offloads: boolean) => boolean } = {};

/**
 * Keeps a flow file from doing its work just because it is imported, as commands and workers must import it. The
 * error goes to `refuse` and not to the file, which might catch it or not be waiting for the run.
 */
export function guardRuns(
  file: string,
  isItsWork: (program: Program, offloads: boolean) => boolean,
  refuse: (error: FlowError) => void,
): void {
  runGuard.holdsBack = (program, offloads) => {
    if (!isItsWork(program, offloads)) return false;
    refuse(runsOnImport(file));
    return true;
  };
}

export function runsOnImport(file: string): FlowError {
  const remedy = process.getBuiltinModule("node:worker_threads").isMainThread
    ? "this command has to import it. Export the flow as default, and remove the call to run() or move it to another file"
    : 'every worker imports it. Move the call to run() to another file, or put it under `if (isMainThread)` from "node:worker_threads". An offloaded step cannot run its own flow either: use call';
  return new FlowError("INVALID_FLOW", `${file} runs a flow when it is imported, and ${remedy}.`);
}
