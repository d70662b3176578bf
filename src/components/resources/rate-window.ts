import { Queue } from "../../support/queue.js";

/** The starts of the last `perMs` milliseconds. */
export class RateWindow {
  /** The summed cost of the starts that have not been expired. */
  total = 0;
  /** Pairs: when a start leaves the window, then its cost. */
  private readonly entries = new Queue<number>();

  constructor(private readonly perMs: number) {}

  get nextExpiry(): number | undefined {
    return this.entries.peek();
  }

  record(time: number, cost: number): void {
    this.expire(time);
    this.entries.push(time + this.perMs);
    this.entries.push(cost);
    this.total += cost;
  }

  expire(time: number): void {
    const { entries } = this;
    while (entries.size > 0 && entries.peek()! <= time) {
      entries.shift();
      this.total -= entries.shift()!;
    }
    if (entries.size === 0) this.total = 0;
  }
}
