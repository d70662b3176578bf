import { isA, messageOf } from "./message.js";

/** Why a flow or a run failed. */
export type FlowErrorCode =
  | "STEP_FAILED"
  | "TIMEOUT"
  | "CANCELLED"
  | "SKIPPED"
  | "NO_RESULT"
  | "STUCK"
  | "INVALID_FLOW"
  | "INVALID_INPUT"
  | "INVALID_OPTION"
  | "LIMIT_EXCEEDED"
  | "SOURCE_FAILED"
  | "SOURCE_CHANGED"
  | "BAD_ITEM"
  | "COLLECTOR_FAILED"
  | "NOT_SERIALIZABLE"
  | "WORKER_LOST"
  | "WORKER_FAILED"
  | "CLUSTER_FAILED"
  | "JOURNAL_MISMATCH"
  | "JOURNAL_LOCKED"
  | "JOURNAL_INVALID"
  | "JOURNAL_FAILED"
  | "CACHE_FAILED"
  | "BUDGET_SPENT"
  | "TOO_MANY_FAILURES"
  | "STOPPED"
  | "UNKNOWN_FLOW"
  | "WRONG_STATE";

/** The optional parts of a {@link FlowError}. */
export interface FlowErrorDetails {
  readonly node?: string;
  readonly attempts?: number;
  readonly cause?: unknown;
  readonly errors?: readonly FlowError[];
  readonly item?: unknown;
}

/** Every failure of a flow. The message starts with the node's address, and `cause` is what the node threw. */
export class FlowError extends Error {
  override readonly name: string = "FlowError";
  readonly code: FlowErrorCode;
  /** The address of the node that failed, such as `customers/enrich/geocode`. */
  readonly node: string | undefined;
  /** How often the step's function was called; 0 if the failure did not come from one. */
  readonly attempts: number;
  /** Every failure, when there were several. The other fields then describe the first. */
  declare readonly errors?: readonly FlowError[];
  /** With `SOURCE_CHANGED`: the item that was taken from an iterable and found to differ. Nothing has handled it. */
  declare readonly item?: unknown;

  constructor(code: FlowErrorCode, message: string, details: FlowErrorDetails = {}) {
    const { node, attempts = 0, errors } = details;
    super(node ? `${node}: ${message}` : message, "cause" in details ? { cause: details.cause } : {});
    this.code = code;
    this.node = node;
    this.attempts = attempts;
    if (errors) this.errors = errors;
    if ("item" in details) this.item = details.item;
  }
}

/** What was thrown if that is a `FlowError`, and otherwise one of this code that wraps it. */
export function asFlowError(cause: unknown, code: FlowErrorCode): FlowError {
  return isA(cause, FlowError) ? cause : new FlowError(code, messageOf(cause), { cause });
}
