import { noteGarbage } from "../../support/garbage.js";
import type { Fiber } from "../core/fiber.js";

/** Holds children that have ended, in a ring, until their turn comes to be collected. */
export class Reorder {
  size = 0;
  /** The rough size of their outcomes. */
  bytes = 0;
  /** The most that `bytes` has been since it was last empty. */
  private peakBytes = 0;
  private fibers = new Array<Fiber | undefined>(16).fill(undefined);
  private sizes = new Float64Array(16);

  /** Turns may come in any order, and may be lower than one that has been taken. */
  put(fiber: Fiber, bytes: number): void {
    while (this.fibers[fiber.turn & (this.fibers.length - 1)] !== undefined) this.grow();
    const at = fiber.turn & (this.fibers.length - 1);
    this.fibers[at] = fiber;
    this.sizes[at] = bytes;
    this.size++;
    this.bytes += bytes;
    this.peakBytes = Math.max(this.peakBytes, this.bytes);
  }

  /** Called once what was taken has been collected. */
  noteDrained(): void {
    if (this.size > 0) return;
    noteGarbage(this.peakBytes);
    this.peakBytes = 0;
  }

  take(turn: number): Fiber | undefined {
    const at = turn & (this.fibers.length - 1);
    const fiber = this.fibers[at];
    if (fiber?.turn !== turn) return undefined;
    this.fibers[at] = undefined;
    this.bytes = --this.size === 0 ? 0 : this.bytes - this.sizes[at];
    return fiber;
  }

  private grow(): void {
    const { fibers, sizes } = this;
    this.fibers = new Array<Fiber | undefined>(fibers.length * 2).fill(undefined);
    this.sizes = new Float64Array(fibers.length * 2);
    fibers.forEach((fiber, from) => {
      if (fiber === undefined) return;
      const to = fiber.turn & (this.fibers.length - 1);
      this.fibers[to] = fiber;
      this.sizes[to] = sizes[from];
    });
  }
}
