import type { Site } from "../../flow/program.js";
import type { Admission } from "./admission.js";
import type { Cancellation } from "./cancellation.js";
import type { ContextHost, ContextOwner } from "./context.js";
import type { Frame } from "./frame.js";
import type { FlowRecord } from "./recorder.js";
import type { Instance, Run } from "./run.js";
import type { Subflow } from "./subflow.js";
import type { AttemptWatch } from "./watcher.js";

/** Why a flow is in none of the user's functions. Cancellation ends such a flow at once. */
export type Pause =
  | "turn"
  | "limit"
  | "backoff"
  | "batch"
  | "commit"
  | "seat"
  | "backlog"
  | "breaker"
  | "equal call"
  | "sleep"
  | "signal";

/**
 * A flow that is `running`, at a `worker` or waiting for `children` has to settle by itself, even if cancelled. One that
 * has `ended` waits for its outcome to be collected.
 */
export type FiberStatus = "idle" | "running" | "worker" | "children" | "ended" | Pause;

/** What a flow is in the middle of, if that has to hear of cancellation. */
export interface Activity {
  interrupt(cancellation: Cancellation, fiber: Fiber): void;
}

/**
 * A running flow, as data: a position, a value and a link to its parent. A frame reuses its fibers from one child to
 * the next, so that an item costs no allocation.
 */
export class Fiber implements ContextOwner, ContextHost {
  status: FiberStatus = "idle";
  /** Position and value are exact whenever the flow waits. While it runs they live in local variables. */
  site: Site;
  value: unknown = undefined;
  /** Which of its frame's children this is. It is part of `context.id`. */
  index = 0;
  /** Its place in the order in which its frame collects outcomes. */
  turn = 0;
  /** How many dispatches lie between it and its gather's own items. */
  depth = 0;
  cancelled: Cancellation | undefined = undefined;
  /** Whether even its plain steps are made as a `Call`, to be journalled, timed or traced. */
  instrumented = false;
  /** The frame of the children that it waits for. */
  inner: Frame | undefined = undefined;
  /** The child that has borrowed this fiber, if the flow is in a `call`, `branch`, `loop` or `recover`. */
  subflow: Subflow | undefined = undefined;
  activity: Activity | undefined = undefined;
  /** Called when it leaves its step, in whatever way. */
  onLeave: ((result?: { readonly value: unknown }) => void) | undefined = undefined;

  /** The input as it was: for `recover`, after the schema; and for `onError`, before it. */
  input: unknown = undefined;
  item: unknown = undefined;
  /** Tells a live source that this flow's outcome has been collected. */
  receipt: (() => void) | undefined = undefined;

  /** That of the nearest fan-out above. */
  admission: Admission | undefined = undefined;
  /** Whether it is that fan-out's own child, and still counts against its concurrency. */
  isAdmitted = false;
  /** The nearest flow, perhaps this one, that holds a share of the default concurrency. */
  holder: Fiber | undefined = undefined;
  /** On a holder: how many of its branches are not parked, and how many holders directly beneath it are running. */
  unparked = 1;
  runningBelow = 0;
  /** On a holder: how many fan-outs beneath it wait for a share. */
  waitingBelow = 0;
  parked = false;
  /** How many calls of `context.idle` it is in. */
  idling = 0;

  record: FlowRecord | undefined = undefined;
  /** The watcher's own data about this flow, and about the attempt under way. */
  trace: object | undefined = undefined;
  attemptWatch: AttemptWatch | undefined = undefined;
  controller: AbortController | undefined = undefined;
  /** The continuations of a plain step, made on the first wait and then reused. */
  onFulfilled: ((result: unknown) => void) | undefined = undefined;
  onRejected: ((thrown: unknown) => void) | undefined = undefined;
  nextIdle: Fiber | undefined = undefined;
  readonly run: Run;

  constructor(readonly frame: Frame) {
    this.run = frame.run;
    this.site = frame.site;
  }

  /** Where the contexts of the steps that it runs now get their id and signal. */
  get contextOwner(): Fiber | Subflow {
    return this.subflow ?? this;
  }

  get family(): string {
    return this.frame.family;
  }

  get host(): this {
    return this;
  }

  get instance(): Instance {
    return this.frame.instance;
  }

  idlesUntil(waiting: Promise<unknown>): void {
    this.frame.onIdle(this, waiting);
  }

  signalFor(index: number): AbortSignal {
    // A context can outlive its flow, by which time this fiber may serve another.
    if (this.index !== index || this.status === "idle") {
      const { cancellation } = this.frame;
      return cancellation ? AbortSignal.abort(cancellation.reason) : new AbortController().signal;
    }
    return this.signalOf(this);
  }

  signalOf(owner: Fiber | Subflow): AbortSignal {
    owner.controller ??= new AbortController();
    if (this.cancelled) owner.controller.abort(this.cancelled.reason);
    return owner.controller.signal;
  }

  /** Marks the flow as paused, and returns the function that ends the pause. That does nothing once it is cancelled. */
  pause(reason: Pause, resume: () => void): () => void {
    this.status = reason;
    const unpause = (): void => {
      if (this.cancelled) return;
      this.status = "running";
      resume();
    };
    return () => this.run.queue.run(unpause);
  }

  /** Runs `onLeave`, at most once. */
  leaveStep(result?: { readonly value: unknown }): void {
    const { onLeave } = this;
    this.onLeave = undefined;
    onLeave?.(result);
  }
}
