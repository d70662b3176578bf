import type { Wire } from "../codec/wire.js";
import type { CallOrigin } from "../engine/core/remote.js";
import { FlowError } from "../errors/flow-error.js";
import { messageOf } from "../errors/message.js";

// What the balancer and an executor say to each other. A call is known by its slot, a small number that is free again
// once the call's one final outcome is back. Lists with an entry for each call are flat, to spare an array for each.

export type Request = BatchRequest | AbortRequest;

export interface BatchRequest {
  readonly kind: "batch";
  /** The ids of the steps that each call passes through. The first one names the route. */
  readonly steps: readonly number[];
  /** How many calls of this route the worker may have under way. */
  readonly width: number;
  /** For each call: slot, index, `CallTerms` or null for those of the call before, value. The last two need `fromWire`. */
  readonly calls: Wire[];
}

export const FIELDS_PER_CALL = 4;

/** What neighbouring calls mostly have in common. */
export interface CallTerms {
  readonly origin: CallOrigin;
  readonly attempt: number;
  readonly timeoutMs: number;
  readonly reportsStart: boolean;
  readonly divisible: boolean;
}

export interface AbortRequest {
  readonly kind: "abort";
  readonly slots: readonly number[];
  readonly reason: Wire;
}

export const Outcome = {
  /** Not final. */
  started: 0,
  /** With the value. */
  resolved: 1,
  /** With the filter's offset. */
  dropped: 2,
  /** With `[offset, error]`. */
  failed: 3,
  timedOut: 4,
  /** It never started: it was withdrawn, aborted or handed back. Unless it was aborted, it is sent again. */
  skipped: 5,
  /** Not final. */
  idle: 6,
} as const;

/** A stretch of time in which a worker started calls of one batch. */
export interface WorkSample {
  readonly route: number;
  readonly calls: number;
  /** How many of the calls were then left waiting for a timer or for I/O. */
  readonly waiting: number;
  readonly ms: number;
  /** Whether that was the last of the batch. */
  readonly endsBatch: boolean;
}

export interface Reply {
  /** For each: slot, `Outcome`, payload. */
  readonly outcomes: Wire[];
  readonly samples: WorkSample[];
  /** For each step that was timed: id, calls, their total milliseconds. */
  readonly timings: [number, number, number][];
  /** For each route that has results here: id, their number, their rough size in bytes. */
  readonly sizes: [number, number, number][];
  /** Each a `LogEntry`. */
  readonly logs: Wire[];
}

/** A message is closed once it holds about this much. One larger value travels alone. */
export const MESSAGE_BYTES = 512 * 1024;

/** The rest of a batch whose results exceed this is sent again, in batches that suit their size. */
export const MAX_BATCH_RESULT_BYTES = 8 * MESSAGE_BYTES;

export function refusalError(side: "input" | "result", refusal: unknown): FlowError {
  const problem = messageOf(refusal).replace("terms.origin.params.value", "params()");
  return new FlowError("NOT_SERIALIZABLE", `in its ${side}, ${problem}`, { cause: refusal });
}
