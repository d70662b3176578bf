import type { Site } from "../flow/program.js";
import type { ContextHost, ContextOwner } from "./context.js";
import type { FlowEntry } from "./durable/flow-entry.js";
import type { Execution } from "./execution.js";
import type { Frame } from "./frame.js";
import { pace } from "./pace.js";
import type { Seats } from "./seats.js";
import type { Services } from "./services.js";
import type { Stop } from "./stop.js";
import type { Subflow } from "./subflow.js";
import type { Span } from "./watch/observer.js";

/** Why a flow is in none of the user's functions. Cancellation ends such a flow at once. */
export type Pause = "turn" | "limit" | "backoff" | "batch" | "commit" | "seat" | "backlog";

/** A flow that is `running`, at a `worker` or waiting for `children` has to settle by itself, even if cancelled. */
export type FiberStatus = "idle" | "running" | "worker" | "children" | Pause;

/** What a flow is in the middle of, if that has to hear of cancellation. */
export interface Errand {
  interrupt(stop: Stop, fiber: Fiber): void;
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
  /** Which of its frame's children this is. */
  index = 0;
  cancelled: Stop | undefined = undefined;
  /** Whether every step takes the slow path, to be journalled, timed or traced. */
  careful = false;
  /** The frame of the children that it waits for. */
  inner: Frame | undefined = undefined;
  /** The child that has borrowed this fiber, if the flow is in a `call`, `branch`, `loop` or `recover`. */
  subflow: Subflow | undefined = undefined;
  errand: Errand | undefined = undefined;

  /** The input as it was: for `recover`, after the schema; and for `onError`, before it. */
  input: unknown = undefined;
  item: unknown = undefined;

  /** The child of a fan-out that this flow is part of, perhaps itself; see {@link Seats}. */
  seat: Fiber | undefined = undefined;
  /** On that child: where it sits, and how many flows of it are not parked. */
  seats: Seats | undefined = undefined;
  unparked = 1;
  parked = false;
  /** How many calls of `context.idle` it is in. */
  idling = 0;

  entry: FlowEntry | undefined = undefined;
  span: Span | undefined = undefined;
  controller: AbortController | undefined = undefined;
  /** The continuations of a plain step, made on the first wait and then reused. */
  onFulfilled: ((result: unknown) => void) | undefined = undefined;
  onRejected: ((thrown: unknown) => void) | undefined = undefined;
  nextIdle: Fiber | undefined = undefined;
  readonly run: Execution;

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

  get services(): Services {
    return this.run.services;
  }

  countIdling(change: 1 | -1): void {
    this.idling += change;
  }

  idlesUntil(waiting: Promise<unknown>): void {
    this.seat?.seats!.lendUntil(waiting);
  }

  signalFor(index: number): AbortSignal {
    // A context can outlive its flow, by which time this fiber may serve another.
    if (this.index !== index || this.status === "idle") {
      return this.frame.stop ? AbortSignal.abort(this.frame.stop.reason) : new AbortController().signal;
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
    return () => pace.run(unpause);
  }
}
