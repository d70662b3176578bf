import type { FlowError } from "../../errors/flow-error.js";
import type { LogEntry } from "../../flow/context.js";
import type { FlowGraph } from "../../flow/structure.js";
import type { RunStats } from "./stats.js";

/** A run, as those who watch it see it. */
export interface RunView {
  readonly name: string;
  /** The same as `flow.toGraph()`. A node's `id` in the stats is its vertex here. */
  graph(): FlowGraph;
  stats(): RunStats;
}

/** A failure where it began, reported once, after any retries. */
export interface FailureReport {
  readonly error: FlowError;
  /** What the node had been given. Read it now: the flow may go on to change it. */
  readonly input: unknown;
  /** Whether a `recover` or an `onError` lies in its way. */
  readonly handled: boolean;
}

/** How a dispatched flow ended. One that ends with no result, or is cancelled, is not reported. */
export type DispatchedOutcome =
  | { readonly node: string; readonly result: unknown; readonly error?: undefined }
  | { readonly node: string; readonly error: FlowError; readonly result?: undefined };

/** One flow from start to end, or one attempt at a step. Times are those of `performance.now()`. */
export interface Span {
  readonly kind: "flow" | "step";
  readonly node: string;
  /** For a step its flow; for a flow the one that waits for it, which the run's own dispatched flows lack. */
  readonly parent: Span | undefined;
  /** 0 for a flow. */
  readonly attempt: number;
  /** An offloaded step's span includes its way to the worker and back, and the steps that travel with it. */
  readonly offloaded: boolean;
  readonly startMs: number;
  readonly endMs: number | undefined;
  readonly outcome: "done" | "filtered" | "failed" | "cancelled" | undefined;
  readonly error: unknown;
}

/** Hears what a run does. Every member is optional and synchronous; one that throws is logged, and the run goes on. */
export interface Observer {
  onStart?(run: RunView): void;
  /** Called last, with the run's failure if it has one. The run waits for a promise from this one, to let it flush. */
  onEnd?(error: FlowError | undefined): unknown;
  /** Takes `context.log` lines, which otherwise go to stderr. */
  onLog?(entry: LogEntry): void;
  onFailure?(report: FailureReport): void;
  onDispatched?(outcome: DispatchedOutcome): void;
  /** Spans cost about a microsecond a step, and are made only if an observer has one of these two. */
  onSpanStart?(span: Span): void;
  onSpanEnd?(span: Span): void;
  /** Wraps the call of a step's function in this thread, so that its span can be made the active one. */
  withSpan?(span: Span, call: () => void): void;
}
