import type { LogEntry } from "../../flow/context.js";
import type { Site } from "../../flow/program.js";

/** Where a call comes from, as plain data. Calls that share the object have it encoded once. */
export interface CallOrigin {
  /** With a call's `index` and a step, this makes `context.id`; see `stepId`. */
  readonly family: string;
  readonly labels?: readonly number[];
  readonly params?: { readonly value: unknown };
}

/** One attempt of one flow at offloaded steps. Exactly one of `resolve`, `drop` and `reject` is called, never in `submit`. */
export interface RemoteCall {
  /** The steps that travel together, in order. The array is the same object for every call that starts at that step. */
  readonly steps: readonly Site[];
  readonly value: unknown;
  readonly attempt: number;
  /** 0 for none. A step with a timeout travels alone. */
  readonly timeoutMs: number;
  readonly origin: CallOrigin;
  readonly index: number;
  /** If its worker dies while it runs, it is rejected with `WORKER_LOST` at once, so that the engine can divide it. */
  readonly divisible: boolean;
  /** True while its join holds too many bytes of results and waits for another item. It is not sent meanwhile. */
  readonly mayWait: boolean;
  /** Whether the engine needs `started`, to count the call against a rate. */
  readonly reportsStart: boolean;
  /** The function has been called, now or earlier. */
  started(): void;
  /** `Remote.demand` has risen since the call was submitted, as when a worker joins a cluster. */
  demandRose?(): void;
  /** The function is in `context.idle`, and counts as idle until the call settles. */
  idles(): void;
  resolve(value: unknown): void;
  /** The filter at `steps[offset]` ended the flow. */
  drop(offset: number): void;
  /** `steps[offset]` threw `error`; or `error` is a `FlowError` without a node, such as `TIMEOUT` or `WORKER_LOST`. */
  reject(offset: number, error: unknown): void;
}

/** What the engine gives to the place where offloaded steps run. */
export interface RemoteHost {
  log(entry: LogEntry): void;
  /** Ends the run with a failure that no item is to blame for, such as a module that does not load. */
  fail(error: unknown): void;
}

/** Runs offloaded steps somewhere else: on threads, or on a cluster. */
export interface Remote {
  /** How many workers there are, or may be, now. */
  readonly workers: number;
  /** How long a worker took to be ready for this run. */
  readonly startMs: number;
  /** How many more flows than usual a join should admit, so that batches for these steps fill and workers stay busy. */
  demand(steps: readonly Site[]): number;
  submit(call: RemoteCall): void;
  /** Rejects the call with `reason` if it has not started, and otherwise aborts its signal. It still settles. */
  abort(call: RemoteCall, reason: unknown): void;
  /** The mean time of one call of this step's function on a worker, once measured. */
  meanMs(step: Site): number | undefined;
  /** Closes the workers' resources and ends the workers. Calls that are still open never settle. */
  close(): Promise<void>;
}
