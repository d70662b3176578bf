import { TimeSlice } from "../components/schedulers/time-slice.js";
import { Queue } from "../support/queue.js";

const MAX_DEPTH = 48;

/**
 * Decides whether work runs now, on the caller's stack, or waits in line. It runs now unless the stack is deep or the
 * event loop is due a turn, so depth costs no stack and timers still fire. All runs of a thread share one line.
 */
class Pace {
  private depth = 0;
  private readonly line = new Queue<() => void>();
  private readonly slice = new TimeSlice(() => this.drain());

  /** If this returns true, do the work and call `leave`; otherwise `defer` it. Spares hot paths a closure. */
  enter(): boolean {
    if (this.depth >= MAX_DEPTH || !this.slice.allowsMore()) return false;
    this.depth++;
    return true;
  }

  leave(): void {
    if (--this.depth === 0 && this.line.size !== 0) this.drain();
  }

  /** For a loop between `enter` and `leave`. */
  allowsMore(): boolean {
    return this.slice.allowsMore();
  }

  /** Runs `work` once what is on the stack is done. */
  defer(work: () => void): void {
    this.line.push(work);
    if (this.depth === 0) this.drain();
  }

  run(work: () => void): void {
    if (!this.enter()) return this.defer(work);
    work();
    this.leave();
  }

  /** Runs `work` now, whatever the depth or the time, and keeps deferred work from starting in the middle of it. */
  hold(work: () => void): void {
    this.depth++;
    work();
    this.leave();
  }

  private drain(): void {
    this.depth++;
    while (this.line.size !== 0 && this.slice.allowsMore()) this.line.shift()!();
    this.depth--;
  }
}

export const pace = new Pace();
