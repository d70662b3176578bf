import type { FlowError } from "../../errors/flow-error.js";
import type { Context, LogEntry } from "../../flow/context.js";
import type { Program, Site } from "../../flow/program.js";
import type { ArrowNumbers } from "./arrow-options.js";
import type { Fiber } from "./fiber.js";
import type { Frame } from "./frame.js";
import type { Recorder } from "./recorder.js";
import type { CallOrigin, Remote } from "./remote.js";
import type { RunQueue } from "./run-queue.js";
import type { Services } from "./services.js";
import type { Subflow } from "./subflow.js";
import type { Tally } from "./tally.js";
import type { Watcher } from "./watcher.js";

/** Returned in place of a value when the flow waits, has ended or has failed. */
export const SUSPENDED = Symbol("suspended");

/** Runs one or more plain steps. It returns the value with `fiber.site` at the next site, `DROPPED` with it at the filter, or `SUSPENDED`. */
export type StepRunner = (fiber: Fiber, value: unknown) => unknown;

/** What all the flows of one run share. `Execution` implements it, above the steps and arrows that it calls. */
export interface Run {
  readonly program: Program;
  readonly queue: RunQueue;
  readonly graceMs: number;
  readonly services: Services;
  readonly recorder: Recorder | undefined;
  readonly remote: Remote | undefined;
  readonly watcher: Watcher;
  /** These two are indexed by site. Only plain steps have a runner. */
  readonly tallies: readonly Tally[];
  readonly runners: readonly (StepRunner | undefined)[];
  /** Whether one endless run serves many inputs, so that only a fault of the run itself may stop it. */
  readonly isService: boolean;
  /** Whether no more steps may start, because a service is closing. */
  readonly isDraining: boolean;

  /** Takes a flow through a site that its runner, if it has one, does not. */
  enter(fiber: Fiber, site: Site, value: unknown): void;
  leaveSubflow(fiber: Fiber, child: Subflow, result: unknown): void;
  optionsOf(site: Site): ArrowNumbers;
  /** An arrow has failed, or `onError` has taken a flow's failure; or one that may have failed before has now succeeded. */
  noteVerdict(of: Fiber | Frame, hasFailed: boolean): void;
  /** Every frame in which flows are running. */
  frames(): Iterable<Frame>;
  log(entry: LogEntry): void;
  reportFailure(error: FlowError, input: unknown, handled: boolean): void;
  /** For an error that no flow is left to carry, such as one that comes after the grace period. */
  reportLate(error: FlowError): void;
  /** Stops every flow. Does nothing after the end. */
  abort(error: FlowError): void;
}

/** One input of a run and all the flows that come from it. A service has many; any other run has one. */
export interface Instance {
  readonly run: Run;
  /** Unique, and the same in each process that resumes it. */
  readonly id: string;
  readonly params: Context["params"];
  /** The number that stands for each site in `context.id`, where an edit has made that differ from the site's id. */
  readonly labels: readonly number[] | undefined;
  /** Owns the dispatched flows that no `gather` does. */
  readonly scope: Frame | undefined;
  /** Only in a service. */
  readonly inbox: Inbox | undefined;
  /** What a worker needs to make the contexts of this family of flows. */
  originOf(family: string): CallOrigin;
}

/** Where a served flow gets its signals, and says that it waits. */
export interface Inbox {
  /** The oldest signal of that name, if one came no later than `deadline`. It stays until it is taken. */
  peek(name: string, deadline: number): { readonly value: unknown; take(): void } | undefined;
  /** Calls `wake` when a signal of that name comes. The flow may be put to sleep on disk instead. */
  listen(fiber: Fiber, name: string | undefined, deadline: number, wake: () => void): void;
}
