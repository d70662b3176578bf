import type { SourceProgress } from "../../flow/source.js";
import { ENDED, type Feed } from "../core/feed.js";

export class ArrayFeed implements Feed {
  readonly isFinite = true;
  private taken = 0;

  constructor(private readonly items: readonly unknown[]) {}

  take(): unknown {
    return this.taken < this.items.length ? this.items[this.taken++] : ENDED;
  }

  close(): void {}

  progress(): SourceProgress {
    return { done: this.taken, total: this.items.length };
  }
}

export class IteratorFeed implements Feed {
  private readonly iterator: Iterator<unknown>;
  /** As in `for...of`, an iterator that has ended or thrown is not closed again. One that is running cannot be yet. */
  private open = true;
  private wanted = true;

  constructor(items: Iterable<unknown>) {
    this.iterator = items[Symbol.iterator]();
  }

  take(): unknown {
    this.open = false;
    const next = this.iterator.next();
    if (next.done) return ENDED;
    this.open = true;
    if (!this.wanted) this.close();
    return next.value;
  }

  close(): void {
    this.wanted = false;
    if (this.open) this.iterator.return?.();
  }

  progress(): undefined {}
}
