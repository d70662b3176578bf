import type { Source, SourceBatch, SourceContext, SourceProgress, SourceReader } from "../../flow/source.js";
import type { Awaitable } from "../../support/thenable.js";
import { ENDED, WAITING, type Feed } from "../core/feed.js";
import { ignore, WaitingFeed } from "./waiting-feed.js";

const NO_BATCH: SourceBatch<unknown> = { items: [], cursorAfter: () => undefined };

export class SourceFeed extends WaitingFeed implements Feed {
  private opening: Promise<SourceReader<unknown>> | undefined = undefined;
  private reader: SourceReader<unknown> | undefined = undefined;
  private items: readonly unknown[] = NO_BATCH.items;
  private batch = NO_BATCH;
  private taken = 0;
  private ended = false;
  private doneBeforeBatch = 0;
  /** Kept, since stats are sampled from a timer, where a throw from the reader would end the process. */
  private afterBatch: SourceProgress | undefined;

  constructor(
    private readonly source: Source<unknown>,
    /** The cursor before this batch. */
    private start: unknown,
    private readonly context: SourceContext,
    wake: () => void,
    /** The progress at `start`. A reader may not know that until it has read on from there. */
    atStart?: SourceProgress,
  ) {
    super(wake);
    this.afterBatch = atStart;
  }

  take(): unknown {
    return this.taken < this.items.length ? this.items[this.taken++] : this.readMore();
  }

  putBack(): void {
    this.taken--;
  }

  /** Where to open the source to get the items not yet taken. */
  cursor(): unknown {
    return this.taken > 0 ? this.batch.cursorAfter(this.taken - 1) : this.start;
  }

  private readMore(): unknown {
    this.throwIfFailed();
    if (this.ended) return ENDED;
    if (this.pending) return WAITING;
    if (this.reader) return this.await(this.reader.read(), (batch) => this.accept(batch));
    this.opening = Promise.resolve(this.source.open(this.start, this.context));
    return this.await(this.opening, (reader) => {
      this.reader = reader;
      if (!this.afterBatch) this.noteProgress();
    });
  }

  private accept(batch: SourceBatch<unknown> | undefined): void {
    this.start = this.cursor();
    this.ended = batch === undefined;
    this.doneBeforeBatch = this.afterBatch?.done ?? 0;
    this.noteProgress();
    this.batch = batch ?? NO_BATCH;
    this.items = this.batch.items;
    this.taken = 0;
  }

  close(): Awaitable<unknown> {
    return this.reader ? this.reader.close() : this.opening?.then((reader) => reader.close(), ignore);
  }

  /** A copy, as the reader may give one object that it keeps changing. */
  private noteProgress(): void {
    const progress = this.reader!.progress?.();
    this.afterBatch = progress && { done: progress.done, total: progress.total };
  }

  progress(): SourceProgress | undefined {
    if (!this.afterBatch) return undefined;
    const { done, total } = this.afterBatch;
    // The reader is a whole batch ahead of the items that have been taken.
    const part = this.items.length > 0 ? this.taken / this.items.length : 1;
    return { done: this.doneBeforeBatch + (done - this.doneBeforeBatch) * part, total };
  }
}
