import { copy } from "../codec/copy.js";
import type { Gate } from "../flow/arrow.js";
import type { Collection, Collector, CollectorContext } from "../flow/collector.js";
import { Queue } from "../support/queue.js";

/** With this many results unread, no more flows start. */
const CAPACITY = 16;

/** Carries a stream's results from its join to its reader. */
export class Channel implements Collector<unknown, void, unknown[]>, Collection<unknown, void, unknown[]>, Gate {
  onOpen: (() => void) | undefined = undefined;
  onRead: (() => void) | undefined = undefined;
  onAdd: (() => void) | undefined = undefined;
  stopped = false;
  private readonly unread = new Queue<unknown>();
  /** The result that the reader is working on, if any. */
  private inHand: [] | [unknown] = [];

  get isOpen(): boolean {
    return this.unread.size < CAPACITY;
  }

  get size(): number {
    return this.unread.size;
  }

  get holdsResults(): boolean {
    return this.unread.size + this.inHand.length > 0;
  }

  open({ checkpoint = [] }: CollectorContext<unknown[]>): this {
    for (const result of checkpoint) this.add(result);
    return this;
  }

  add(result: unknown): void {
    this.unread.push(result);
    this.onAdd?.();
  }

  /** The results that a resumed run has yet to hand over. */
  checkpoint(): unknown[] {
    return [...this.inHand, ...this.unread.toArray()];
  }

  finish(): void {}

  take(): unknown {
    const result = this.unread.shift();
    // The reader may change what it is given.
    if (this.onRead) this.inHand = [copy(result)];
    if (this.unread.size === CAPACITY - 1) this.onOpen?.();
    return result;
  }

  /** The reader has come back for more. Until then a crash, or an error in its loop, must not lose what it took. */
  markRead(): void {
    if (!this.onRead || this.inHand.length === 0) return;
    this.inHand = [];
    this.onRead();
  }
}
