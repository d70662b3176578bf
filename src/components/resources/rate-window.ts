import { Queue } from "../../support/queue.js";

/** The starts of the last `perMs` milliseconds. */
export class RateWindow {
  /** The summed cost of the starts that have not been expired. */
  total = 0;
  /** Pairs: when a start leaves the window, then its cost. */
  private readonly entries = new Queue<number>();

  private expired = 0;

  constructor(private readonly perMs: number) {}

  get nextExpiry(): number | undefined {
    return this.entries.peek();
  }

  /** Returns the start's number, for `correct`. */
  record(time: number, cost: number): number {
    this.expire(time);
    this.entries.push(time + this.perMs);
    this.entries.push(cost);
    this.total += cost;
    return this.expired + this.entries.size / 2 - 1;
  }

  /** Changes the cost of a start, if that is still in the window. */
  correct(start: number, cost: number): void {
    if (start < this.expired) return;
    const offset = 2 * (start - this.expired) + 1;
    this.total += cost - this.entries.at(offset);
    this.entries.set(offset, cost);
  }

  /** Adds starts that were made before this process began. */
  restore(starts: readonly (readonly [time: number, cost: number])[]): void {
    const { entries, perMs } = this;
    // Expiries must stay in order, and one that is late only errs on the safe side.
    for (const [time, cost] of starts) {
      entries.push(Math.max(time + perMs, entries.size > 0 ? entries.at(entries.size - 2) : -Infinity));
      entries.push(cost);
      this.total += cost;
    }
  }

  expire(time: number): void {
    const { entries } = this;
    while (entries.size > 0 && entries.peek()! <= time) {
      entries.shift();
      this.expired++;
      this.total -= entries.shift()!;
    }
    if (entries.size === 0) this.total = 0;
  }
}
