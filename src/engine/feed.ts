import { preview } from "../errors/message.js";
import { Source, type SourceBatch, type SourceProgress, type SourceReader } from "../flow/source.js";
import { isThenable, type Awaitable } from "../support/thenable.js";
import { Timer } from "./timer.js";

const CLOSE_PATIENCE_MS = 250;

/** No item is there yet. The feed calls its `wake` when that has changed. */
export const WAITING = Symbol("waiting");
export const ENDED = Symbol("ended");

/** The items of a fan-out, whatever kind of thing they come from. Nothing is pulled until it is taken. */
export interface Feed {
  /** An item, `WAITING` or `ENDED`. Throws what the source throws. */
  take(): unknown;
  /** Called once, whether or not the end was reached. */
  close(): Awaitable<unknown>;
  progress(): SourceProgress | undefined;
}

export function openFeed(items: unknown, wake: () => void): Feed {
  if (Array.isArray(items)) return new ArrayFeed(items);
  if (items instanceof Source) return new SourceFeed(items, undefined, wake);
  if (isThenable(items)) {
    const opening = Promise.resolve(items).then((resolved) => openFeed(resolved, wake));
    return new PromisedFeed(opening, wake);
  }
  if (typeof items === "object" && items !== null) {
    if (Symbol.asyncIterator in items) return new AsyncFeed(items as AsyncIterable<unknown>, wake);
    if (Symbol.iterator in items) return new IteratorFeed(items as Iterable<unknown>);
  }
  const hint = typeof items === "string" ? ". For one item, wrap the string in an array" : "";
  throw new TypeError(`the items must be an array, an iterable or a Source, but are ${preview(items)}${hint}`);
}

export class ArrayFeed implements Feed {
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

class IteratorFeed implements Feed {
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

/** A feed that has at most one request pending, and keeps its failure for the next `take`. */
abstract class WaitingFeed {
  protected pending = false;
  private failure: { thrown: unknown } | undefined = undefined;
  private onValue: ((value: never) => void) | undefined = undefined;

  constructor(private readonly wake: () => void) {}

  protected await<T>(request: Awaitable<T>, onValue: (value: T) => void): symbol {
    this.pending = true;
    this.onValue = onValue;
    Promise.resolve(request).then(this.onFulfilled, this.onRejected);
    return WAITING;
  }

  private readonly onFulfilled = (value: unknown): void => {
    try {
      this.onValue!(value as never);
    } catch (thrown) {
      return this.onRejected(thrown);
    }
    this.pending = false;
    this.wake();
  };

  private readonly onRejected = (thrown: unknown): void => {
    this.failure = { thrown };
    this.pending = false;
    this.wake();
  };

  protected get hasFailed(): boolean {
    return this.failure !== undefined;
  }

  protected throwIfFailed(): void {
    if (this.failure) throw this.failure.thrown;
  }
}

class AsyncFeed extends WaitingFeed implements Feed {
  private readonly iterator: AsyncIterator<unknown>;
  private next: unknown = WAITING;
  private readonly accept = (result: IteratorResult<unknown>): void => {
    this.next = result.done ? ENDED : result.value;
  };

  constructor(
    private readonly items: AsyncIterable<unknown> & { destroy?: () => void },
    wake: () => void,
  ) {
    super(wake);
    this.iterator = items[Symbol.asyncIterator]();
  }

  take(): unknown {
    this.throwIfFailed();
    const { next } = this;
    if (next === WAITING) return this.pending ? WAITING : this.await(this.iterator.next(), this.accept);
    if (next !== ENDED) this.next = WAITING;
    return next;
  }

  close(): Awaitable<unknown> {
    if (this.next === ENDED || this.hasFailed) return;
    // A stream's iterator would close only after its pending read, which may never end.
    if (typeof this.items.destroy === "function") this.items.destroy();
    const closing = this.iterator.return?.();
    if (!this.pending || !closing) return closing;
    // A generator closes only after its pending `next`, and one that is waiting for input may do so for ever.
    return new Promise((resolve, reject) => {
      const patience = new Timer(CLOSE_PATIENCE_MS, () => resolve(undefined));
      void Promise.resolve(closing)
        .then(resolve, reject)
        .then(() => patience.clear());
    });
  }

  progress(): undefined {}
}

const NO_BATCH: SourceBatch<unknown> = { items: [], cursorAfter: () => undefined };

export class SourceFeed extends WaitingFeed implements Feed {
  private opening: Promise<SourceReader<unknown>> | undefined = undefined;
  private reader: SourceReader<unknown> | undefined = undefined;
  private items: readonly unknown[] = NO_BATCH.items;
  private batch = NO_BATCH;
  private taken = 0;
  private ended = false;
  private doneBeforeBatch = 0;
  private doneAfterBatch = 0;
  /** The latest batch before this one that had any items. */
  private earlier: SourceBatch<unknown> | undefined = undefined;

  constructor(
    private readonly source: Source<unknown>,
    private readonly start: unknown,
    wake: () => void,
  ) {
    super(wake);
  }

  take(): unknown {
    return this.taken < this.items.length ? this.items[this.taken++] : this.readMore();
  }

  putBack(): void {
    this.taken--;
  }

  /** Where to open the source to get the items not yet taken. */
  cursor(): unknown {
    if (this.taken > 0) return this.batch.cursorAfter(this.taken - 1);
    return this.earlier ? this.earlier.cursorAfter(this.earlier.items.length - 1) : this.start;
  }

  private readMore(): unknown {
    this.throwIfFailed();
    if (this.ended) return ENDED;
    if (this.pending) return WAITING;
    if (this.reader) return this.await(this.reader.read(), (batch) => this.accept(batch));
    this.opening = Promise.resolve(this.source.open(this.start));
    return this.await(this.opening, (reader) => {
      this.reader = reader;
      this.doneAfterBatch = reader.progress?.().done ?? 0;
    });
  }

  private accept(batch: SourceBatch<unknown> | undefined): void {
    if (this.items.length > 0) this.earlier = this.batch;
    this.ended = batch === undefined;
    this.doneBeforeBatch = this.doneAfterBatch;
    this.doneAfterBatch = this.reader!.progress?.().done ?? 0;
    this.batch = batch ?? NO_BATCH;
    this.items = this.batch.items;
    this.taken = 0;
  }

  close(): Awaitable<unknown> {
    return this.reader ? this.reader.close() : this.opening?.then((reader) => reader.close(), ignore);
  }

  progress(): SourceProgress | undefined {
    if (!this.reader?.progress) return undefined;
    const { total } = this.reader.progress();
    // The reader is a whole batch ahead of the items that have been taken.
    const part = this.items.length > 0 ? this.taken / this.items.length : 1;
    return { done: this.doneBeforeBatch + (this.doneAfterBatch - this.doneBeforeBatch) * part, total };
  }
}

export class PromisedFeed extends WaitingFeed implements Feed {
  private feed: Feed | undefined = undefined;

  constructor(
    private readonly opening: Promise<Feed>,
    wake: () => void,
  ) {
    super(wake);
    this.await(opening, (feed) => (this.feed = feed));
  }

  take(): unknown {
    if (this.feed) return this.feed.take();
    this.throwIfFailed();
    return WAITING;
  }

  close(): Awaitable<unknown> {
    return this.feed ? this.feed.close() : this.opening.then((feed) => feed.close(), ignore);
  }

  progress(): SourceProgress | undefined {
    return this.feed?.progress();
  }
}

/** What never opened needs no closing, and `take` reports why. */
function ignore(): void {}
