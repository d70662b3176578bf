import type { AsyncResource } from "node:async_hooks";
import { TimeSlice } from "../../components/schedulers/time-slice.js";
import { Queue } from "../../support/queue.js";

const MAX_DEPTH = 48;

/** Queues that the end of a time slice interrupted. One that is interrupted again goes to the back. */
const interrupted = new Set<RunQueue>();
const slice = new TimeSlice(() => {
  for (const queue of interrupted) {
    if (!slice.allowsMore()) return;
    interrupted.delete(queue);
    queue.runNow(nothing);
  }
});

function nothing(): void {}

/**
 * Decides whether a run's work happens now, on the caller's stack, or later. It happens now unless the stack is deep or
 * the event loop is due a turn, so depth costs no stack and timers still fire.
 *
 * It is also what keeps runs apart. Whatever reaches a run from outside, such as a permit that another run has released
 * or a worker's reply, comes through here, and so runs in the run's own async context and can fail no other run.
 */
export class RunQueue {
  private depth = 0;
  private readonly deferred = new Queue<() => void>();

  constructor(
    private readonly context: AsyncResource,
    /** Takes a throw that the engine did not expect, such as one from a getter on a user's object. */
    readonly onCrash: (thrown: unknown) => void,
    /** False on a worker, whose executor decides when the event loop turns. */
    private readonly yields = true,
  ) {}

  /**
   * For hot paths that are already in the run's context, where `run` would cost a closure. If this returns true, do the
   * work, pass any throw to `onCrash`, and `leave` in a `finally`. Otherwise `defer` it. Work that `isUrgent` does not
   * wait for the event loop's turn, so it must start nothing that could go on for ever.
   */
  enter(isUrgent = false): boolean {
    if (this.depth >= MAX_DEPTH || !(isUrgent || this.allowsMore())) return false;
    this.depth++;
    return true;
  }

  leave(): void {
    if (--this.depth === 0 && this.deferred.size !== 0) this.drain();
  }

  /** False once the event loop is due a turn. */
  allowsMore(): boolean {
    return slice.allowsMore() || !this.yields;
  }

  /** Runs `work` once what is on the stack is done. */
  defer(work: () => void): void {
    this.deferred.push(work);
    if (this.depth === 0) this.runNow(nothing);
  }

  run(work: () => void): void {
    if (this.depth < MAX_DEPTH && this.allowsMore()) this.runNow(work);
    else this.defer(work);
  }

  /** Runs `work` whatever the depth or the time. Deferred work does not start in the middle of it. */
  runNow(work: () => void): void {
    // eslint-disable-next-line @typescript-eslint/unbound-method -- it is given its `this`
    this.context.runInAsyncScope(this.runAndDrain, this, work);
  }

  private runAndDrain(this: this, work: () => void): void {
    this.depth++;
    this.attempt(work);
    this.leave();
  }

  private drain(): void {
    this.depth++;
    while (this.deferred.size !== 0 && this.allowsMore()) this.attempt(this.deferred.shift()!);
    this.depth--;
    if (this.deferred.size !== 0) interrupted.add(this);
  }

  private attempt(work: () => void): void {
    try {
      work();
    } catch (thrown) {
      this.onCrash(thrown);
    }
  }
}
