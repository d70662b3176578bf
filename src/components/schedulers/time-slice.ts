import { performance } from "node:perf_hooks";
import { setImmediate } from "node:timers";
import { onNextTurn } from "../../support/next-turn.js";

const SLICE_MS = 4;
const MAX_STRIDE = 64;
/** Tasks are cheap enough to check less often while a whole stride of them takes less than this. */
const CHEAP_MS = 0.2;

/**
 * Tells a loop when it has kept the event loop waiting long enough. A slice lasts until the event loop turns, so it
 * also ends work that continues through promises. It works under fake timers.
 */
export class TimeSlice {
  private state: "closed" | "open" | "spent" = "closed";
  private deadline = 0;
  private checkedAt = 0;
  private stride = 1;
  private countdown = 0;

  /** `resume` is called after the event loop has turned, if `allowsMore` had said no. */
  constructor(private readonly resume: () => void) {}

  /** Call before each task. Reading the clock costs more than a cheap task does, so most calls only count. */
  allowsMore(): boolean {
    return --this.countdown > 0 || this.checkClock();
  }

  private checkClock(): boolean {
    const now = performance.now();
    if (this.state === "closed") {
      this.state = "open";
      this.deadline = now + SLICE_MS;
      this.stride = 1;
      setImmediate(this.close);
    } else if (now >= this.deadline) {
      // The turn that the slice began with ends the pause, unless a test with fake timers gets there first.
      if (this.state === "open" && globalThis.setImmediate !== setImmediate) onNextTurn(this.close);
      this.state = "spent";
      this.countdown = 0;
      return false;
    } else {
      this.stride = now - this.checkedAt < CHEAP_MS ? Math.min(this.stride * 2, MAX_STRIDE) : 1;
    }
    this.checkedAt = now;
    this.countdown = this.stride;
    return true;
  }

  private readonly close = (): void => {
    const interrupted = this.state === "spent";
    this.state = "closed";
    this.countdown = 0;
    if (interrupted) this.resume();
  };
}
