/** What `run` and `serve` share. */
import type { Observer } from "../engine/watch/observer.js";
import { UsageError } from "./exit.js";
import { loadFlow, type FlowFile } from "./load-flow.js";
import { exitCodeOf } from "./report/errors.js";
import { jsonReporter, textReporter, type Reporter } from "./report/reporter.js";
import { parseInput } from "./run/input.js";

export interface FlowFlags {
  readonly input?: string;
  readonly threads?: number;
  readonly cluster?: string;
  readonly ui?: number | true;
  readonly verbose?: true;
  readonly logFormat: "text" | "json";
}

export interface FlowJob {
  readonly file: FlowFile;
  readonly input: unknown;
  readonly reporter: Reporter;
  /** The inspector's, and those that the file exports. */
  readonly observers: readonly Observer[];
}

/** Loads the flow and its input, and serves the inspector while `perform` runs. Returns the exit code. */
export async function withFlow(
  path: string,
  pairs: readonly string[],
  flags: FlowFlags,
  perform: (job: FlowJob) => Promise<number>,
): Promise<number> {
  const reporter = flags.logFormat === "json" ? jsonReporter : textReporter;
  try {
    const input = parseInput(pairs, flags.input);
    const file = await loadFlow(path);
    const job = { file, input, reporter, observers: exportedObservers(file) };
    if (flags.ui === undefined) return await perform(job);
    return await (await import("./run/inspected.js")).runInspected(job, flags.ui, perform);
  } catch (thrown) {
    reporter.fail(thrown, { verbose: flags.verbose });
    return exitCodeOf(thrown);
  }
}

/** A flow file may export `observer`, as `run` takes it. */
function exportedObservers({ exports: { observer = [] } }: FlowFile): Observer[] {
  const observers: unknown[] = [observer].flat();
  if (observers.every((each) => typeof each === "object" && each !== null)) return observers;
  throw new UsageError("The flow file's export named observer must be an observer, or an array of them");
}
