// Taken now, since fake timers replace it. To import it would set up the standard streams in every thread.
const { hrtime } = process;

/** How many calls one worker can hold. */
export const SLOTS = 65_536;
export const NO_SLOT = -1;

export const CallState = { queued: 0, withdrawn: 1, started: 2, finished: 3 } as const;

const RUNNING = SLOTS;
const STATE_BYTES = (SLOTS + 2) * Int32Array.BYTES_PER_ELEMENT;

/**
 * The state of each call on one worker, in shared memory. A worker that is busy, stuck or dead answers no message, but
 * the coordinator can still see which call is to blame, and take back those that have not started.
 */
export class Board {
  private readonly states: Int32Array;
  private readonly deadlines: Float64Array;

  constructor(readonly memory = new SharedArrayBuffer(STATE_BYTES + SLOTS * Float64Array.BYTES_PER_ELEMENT)) {
    this.states = new Int32Array(memory, 0, SLOTS + 1);
    this.deadlines = new Float64Array(memory, STATE_BYTES, SLOTS);
  }

  /** The call whose function is on the worker's stack, as far as is known: after an `await` it is not. */
  get running(): number {
    return this.states[RUNNING] - 1;
  }

  set running(slot: number) {
    this.states[RUNNING] = slot + 1;
  }

  stateOf(slot: number): number {
    return this.states[slot];
  }

  /** Needs no atomic write: the message that names the slot follows it. */
  queue(slot: number): void {
    this.states[slot] = CallState.queued;
  }

  /** Of `withdraw` on the coordinator and `start` on the worker, exactly one succeeds. */
  withdraw(slot: number): boolean {
    return Atomics.compareExchange(this.states, slot, CallState.queued, CallState.withdrawn) === CallState.queued;
  }

  start(slot: number): boolean {
    return Atomics.compareExchange(this.states, slot, CallState.queued, CallState.started) === CallState.queued;
  }

  finish(slot: number): void {
    this.states[slot] = CallState.finished;
  }

  setTimeout(slot: number, timeoutMs: number): void {
    this.deadlines[slot] = clock() + timeoutMs;
  }

  clearTimeout(slot: number): void {
    this.deadlines[slot] = 0;
  }

  /** Whether the call has been running past its timeout at `time`. */
  isOverdue(slot: number, time: number): boolean {
    const deadline = this.deadlines[slot];
    return deadline !== 0 && deadline < time && this.states[slot] === CallState.started;
  }
}

/** Milliseconds, the same on every thread. */
export function clock(): number {
  return Number(hrtime.bigint()) / 1e6;
}
