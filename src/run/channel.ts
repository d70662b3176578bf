import type { Gate } from "../flow/arrow.js";
import type { Collection, Collector, CollectorContext } from "../flow/collector.js";
import { Queue } from "../support/queue.js";
import type { Awaitable } from "../support/thenable.js";

/** With this many results unread, no more flows start. */
const CAPACITY = 16;

/** Carries a stream's results from its join to its reader. */
export class Channel implements Collector<unknown, void, unknown[]>, Collection<unknown, void, unknown[]>, Gate {
  onOpen: (() => void) | undefined = undefined;
  stopped = false;
  private readonly unread = new Queue<unknown>();
  private durable = false;
  private onChange: (() => void) | undefined = undefined;
  private onDrained: (() => void) | undefined = undefined;

  get isOpen(): boolean {
    return this.unread.size < CAPACITY;
  }

  get size(): number {
    return this.unread.size;
  }

  open({ checkpoint = [], durable }: CollectorContext<unknown[]>): this {
    this.durable = durable;
    for (const result of checkpoint) this.add(result);
    return this;
  }

  add(result: unknown): void {
    this.unread.push(result);
    this.notify();
  }

  /** The results that a resumed run has yet to hand over. */
  checkpoint(): unknown[] {
    return this.unread.toArray();
  }

  /** A journal must not record the end while there are results that a crash would lose. */
  finish(): Awaitable<void> {
    if (this.durable && this.unread.size > 0) return new Promise((resolve) => (this.onDrained = resolve));
  }

  take(): unknown {
    const result = this.unread.shift();
    if (this.unread.size === 0) this.onDrained?.();
    if (this.unread.size === CAPACITY - 1) this.onOpen?.();
    return result;
  }

  /** Settles at the next `add` or `notify`. */
  changed(): Promise<void> {
    return new Promise((resolve) => (this.onChange = resolve));
  }

  notify(): void {
    this.onChange?.();
    this.onChange = undefined;
  }

  /** The reader has gone. */
  abandon(): void {
    this.onDrained?.();
  }
}
