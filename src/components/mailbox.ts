import { Queue } from "../support/queue.js";
import { invalid } from "./arguments.js";
import type { ExecutionState } from "./component.js";

// Numbers, so that a state fits in shared memory.
export const STOPPED = 0;
export const SCHEDULED = 1;
export const RUNNING = 2;
export const STATE_NAMES: readonly ExecutionState[] = ["stopped", "scheduled", "running"];

export function stateNumber(name: ExecutionState): number {
  const state = STATE_NAMES.indexOf(name);
  if (state < 0) throw invalid("An execution state", '"stopped", "scheduled" or "running"', name);
  return state;
}

/** A component's events and execution state. It is local until another thread learns of the component. */
export interface Mailbox<Event> {
  state: number;
  /** How many events can be taken now. */
  readonly size: number;
  /** Whether any event is undelivered, counting those still on their way from another thread. */
  hasUndelivered(): boolean;
  push(event: Event): void;
  shift(): Event | undefined;
  changeState(from: number, to: number): boolean;
  /** Moves from stopped to scheduled. True if the caller must now hand the closure to the scheduler. */
  wake(): boolean;
  /** Moves to running. False if it already was. */
  enter(): boolean;
}

export class LocalMailbox<Event> extends Queue<Event> implements Mailbox<Event> {
  state = STOPPED;

  hasUndelivered(): boolean {
    return this.size > 0;
  }

  changeState(from: number, to: number): boolean {
    if (this.state !== from) return false;
    this.state = to;
    return true;
  }

  wake(): boolean {
    return this.changeState(STOPPED, SCHEDULED);
  }

  enter(): boolean {
    if (this.state === RUNNING) return false;
    this.state = RUNNING;
    return true;
  }
}
