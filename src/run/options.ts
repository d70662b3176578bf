import type { ClusterOptions } from "../workers/redis/options.js";
import type { Observer } from "../engine/watch/observer.js";
import { FlowError } from "../errors/flow-error.js";
import {
  BOOLEAN,
  checkRules,
  COUNT,
  DURATION,
  either,
  LOCAL_PATH,
  OBJECT,
  TEXT,
  wholeNumber,
  type Rule,
} from "../errors/option-rules.js";
import type { Collector } from "../flow/collector.js";
import type { Context, Resource } from "../flow/context.js";
import type { Failure } from "../flow/options.js";

/** Fakes for a test: a function for the step at an address, or a value for a resource. */
export type Replacements =
  | Readonly<Record<string, (value: never, context: Context) => unknown>>
  | Iterable<readonly [target: string | Resource<unknown>, fake: unknown]>;

/** How and where a flow runs. */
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
  /** Resumes the journal's run if that is unfinished, and otherwise starts a new one. */
  readonly again?: boolean;
  /** Runs the items that `onError` has taken again, each from the step that failed. */
  readonly retryFailed?: boolean;
  /** Goes on although the input has changed, or nodes that items have got past. Finished work stays as it was. */
  readonly acceptChanges?: boolean;
  /** The file for steps with `cache`, by default `.millrace/cache.db`. With `false`, nothing is looked up or kept. */
  readonly cache?: string | boolean;
  /** The URL of a Redis server, through which offloaded steps go to `millrace worker` processes. */
  readonly cluster?: string | ClusterOptions;
  readonly observer?: Observer | readonly Observer[];
  /** A replaced step runs in place, with no limiter or cache. If a resource is replaced, every step does without a cache. */
  readonly replace?: Replacements;
}

/** Options of {@link stream}. */
export interface StreamOptions<In = unknown> extends RunOptions {
  /** The most flows in flight. Left out, 64 can be in step functions at once. */
  readonly concurrency?: number;
  /** `false` yields results as they come, so that a slow item holds up no other. */
  readonly ordered?: boolean;
  /** Takes each failed input, and the stream carries on. */
  readonly onError?: ((failure: Failure<In>) => unknown) | Collector<Failure<In>, unknown>;
}

export const NO_OPTIONS: RunOptions = {};

const COMMON = {
  signal: ["an AbortSignal", (value) => typeof (value as AbortSignal | null)?.addEventListener === "function"],
  graceMs: DURATION,
  threads: COUNT,
  keepThreads: BOOLEAN,
  module: either(["a path", TEXT[1]], ["a URL", (value) => value instanceof URL]),
  journal: LOCAL_PATH,
  cache: either(LOCAL_PATH, BOOLEAN),
  cluster: ["a URL such as redis://HOST:PORT, or an object with a url", either(TEXT, OBJECT)[1]],
  observer: ["an object with methods such as onLog", (value) => [value].flat().every(OBJECT[1])],
  replace: OBJECT,
} satisfies Record<string, Rule>;

const RESUMING = { fresh: BOOLEAN, again: BOOLEAN, retryFailed: BOOLEAN, acceptChanges: BOOLEAN };
const OF_RUN = { ...COMMON, ...RESUMING };
const OF_SERVICE = {
  ...COMMON,
  concurrency: wholeNumber(1),
  keepMs: DURATION,
  every: TEXT,
  timezone: TEXT,
  input: ["anything", () => true] as Rule,
};

export function checkRunOptions(options: RunOptions): RunOptions {
  if (options === NO_OPTIONS) return options;
  checkRules("a run", options, OF_RUN);
  const { journal, fresh, again, retryFailed, acceptChanges } = options;
  if (journal === undefined && (again || retryFailed || acceptChanges)) {
    throw new FlowError("INVALID_OPTION", "again, retryFailed and acceptChanges need a journal");
  }
  if (retryFailed && (fresh || again)) {
    throw new FlowError(
      "INVALID_OPTION",
      `retryFailed cannot go with ${fresh ? "fresh" : "again"}, which would discard the failures`,
    );
  }
  return options;
}

export function checkServeOptions(
  options: { readonly journal?: string; every?: unknown; timezone?: unknown; input?: unknown } = {},
): void {
  checkRules("a service", options, OF_SERVICE);
  if (options.journal === undefined)
    throw new FlowError("INVALID_OPTION", 'a service needs a journal, such as { journal: "flows.db" }');
  if (options.every === undefined && (options.timezone ?? options.input) !== undefined)
    throw new FlowError("INVALID_OPTION", "timezone and input are for a schedule, and need every");
}
