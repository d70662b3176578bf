const REMEMBERED_CALLS = 32;
const MAX_JUMP = 100;

/** Even a call that does nothing is timed at up to this, since a sample finds the clock's code and its own out of the cache. */
const NOISE_MS = 0.001;

/** The time that so many calls with this measured mean have certainly taken. */
export function leastMsOf(calls: number, meanMs: number): number {
  return calls * Math.max(meanMs - NOISE_MS, 0);
}

/** The calls of one step that were timed, which are a sample of them all. */
export class Timing {
  calls = 0;
  /** A mean that follows the recent calls. */
  meanMs = 0;
  /** The part before the function first returned, for which it had the thread to itself. */
  meanBlockingMs = 0;
  private gap = 0;

  record(ms: number, blockingMs: number): void {
    const weight = 1 / Math.min(++this.calls, REMEMBERED_CALLS);
    // A sampled call stands for thousands, so one that the garbage collector or the system interrupted must not count in full.
    const capped = this.calls > REMEMBERED_CALLS ? Math.min(blockingMs, MAX_JUMP * this.meanBlockingMs) : blockingMs;
    this.meanMs += (ms - this.meanMs) * weight;
    this.meanBlockingMs += (capped - this.meanBlockingMs) * weight;
  }

  /** Whether to time the next call: all of the first, and then ever fewer. */
  takesNext(): boolean {
    if (this.gap-- > 0) return false;
    this.gap = Math.min(this.calls >> 4, 64);
    return true;
  }
}
