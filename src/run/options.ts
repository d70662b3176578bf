import type { ClusterOptions } from "../workers/redis/options.js";
import type { Observer } from "../engine/watch/observer.js";
import { FlowError } from "../errors/flow-error.js";
import { preview } from "../errors/message.js";
import { unknownOptions } from "../errors/option-rules.js";
import { numberProblem } from "../flow/numeric.js";

/** How and where a flow runs. None of these changes its result. */
export interface RunOptions {
  /** Cancels the run. */
  readonly signal?: AbortSignal;
  /** How long a failed or cancelled join waits for its other children to settle. Default 5,000. */
  readonly graceMs?: number;
  /** Worker threads for offloaded steps. By default one for each core; 0 runs those steps in place. */
  readonly threads?: number;
  /** Leaves the run's threads, idle, for the next run with this option. They do not keep the process alive. */
  readonly keepThreads?: boolean;
  /** The file that workers import to find the flow, as a path or URL. It must export the flow, and not run it. */
  readonly module?: string | URL;
  /** A file that makes the run durable. The same call with the same file resumes it. */
  readonly journal?: string;
  /** Starts again, discarding the run that the journal holds. */
  readonly fresh?: boolean;
  /** The URL of a Redis server, through which offloaded steps go to `millrace worker` processes. */
  readonly cluster?: string | ClusterOptions;
  readonly observer?: Observer | readonly Observer[];
}

/** Options of {@link stream}. */
export interface StreamOptions extends RunOptions {
  /** The most flows in flight. Left out, 64 can be in step functions at once. */
  readonly concurrency?: number;
}

const KNOWN = ["signal", "graceMs", "threads", "keepThreads", "module", "journal", "fresh", "cluster", "observer"];

export const NO_OPTIONS: RunOptions = {};

export function checkOptions(options: RunOptions): void {
  if (options === NO_OPTIONS) return;
  const { journal, graceMs, threads, signal, observer = [] } = options;
  const must = (name: keyof RunOptions, wanted: string, holds: boolean): string | undefined =>
    holds || options[name] === undefined ? undefined : `${name} must be ${wanted}, but is ${preview(options[name])}`;
  const problem =
    unknownOptions(options, KNOWN, "a run")[0] ??
    numberProblem("graceMs", graceMs) ??
    numberProblem("threads", threads) ??
    must("keepThreads", "true or false", typeof options.keepThreads === "boolean") ??
    must("fresh", "true or false", typeof options.fresh === "boolean") ??
    must("journal", "a path", typeof journal === "string" && journal !== "") ??
    must("signal", "an AbortSignal", typeof signal?.addEventListener === "function") ??
    must("observer", "an object with methods such as onLog", [observer].flat().every(isObject));
  if (problem) throw new FlowError("INVALID_OPTION", problem);
}

function isObject(value: unknown): boolean {
  return typeof value === "object" && value !== null;
}
