import type { FlowError } from "../errors/flow-error.js";
import type { Gate } from "../flow/arrow.js";
import type { Collection, Collector, CollectorContext } from "../flow/collector.js";
import { Queue } from "../support/queue.js";

/** With this many results unread, no more flows start. */
const CAPACITY = 16;

/** Carries a stream's results from its join to its reader. */
export class Channel implements Collector<unknown, void, unknown[]>, Collection<unknown, void, unknown[]>, Gate {
  readonly reopenable = true;
  onOpen: (() => void) | undefined = undefined;
  onAdd: (() => void) | undefined = undefined;
  private readonly unread = new Queue<unknown>();
  private confirmation: { resolve(): void; reject(error: FlowError): void } | undefined = undefined;
  private refusal: FlowError | undefined = undefined;

  /**
   * With `confirms`, a result counts as collected only when the reader comes back for the next. Until then a crash, or
   * an error in its loop, must not lose it: a journal keeps its flow, and a live source is not told.
   */
  constructor(private readonly confirms: boolean) {}

  get isOpen(): boolean {
    return this.unread.size < CAPACITY;
  }

  get size(): number {
    return this.unread.size;
  }

  /** A journal of format 1 has unread results in its checkpoint. */
  open({ checkpoint = [] }: CollectorContext<unknown[]>): this | Promise<this> {
    if (checkpoint.length === 0) return this;
    for (const result of checkpoint.slice(0, -1)) this.unread.push(result);
    return this.add(checkpoint.at(-1))!.then(() => this);
  }

  add(result: unknown): Promise<void> | undefined {
    if (this.refusal) throw this.refusal;
    this.unread.push(result);
    const confirmed = this.confirms
      ? new Promise<void>((resolve, reject) => (this.confirmation = { resolve, reject }))
      : undefined;
    this.onAdd?.();
    return confirmed;
  }

  checkpoint(): unknown[] {
    return [];
  }

  finish(): void {}

  take(): unknown {
    const result = this.unread.shift();
    if (this.unread.size === CAPACITY - 1) this.onOpen?.();
    return result;
  }

  /** The reader has come back for more. */
  markRead(): void {
    if (this.unread.size > 0) return;
    this.confirmation?.resolve();
    this.confirmation = undefined;
  }

  /** The reader will not come back. */
  abandon(error: FlowError): void {
    if (!this.confirms) return;
    this.refusal = error;
    this.confirmation?.reject(error);
  }
}
