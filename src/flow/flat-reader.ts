import { FlowError } from "../errors/flow-error.js";
import type { Awaitable } from "../support/thenable.js";
import type { BadItem, SourceBatch, SourceContext, SourceProgress, SourceReader } from "./source-reader.js";

/** A place in the source that one item of an outer source stands for. */
export interface FlatCursor {
  /** The cursor before that item, and how many came before it. */
  readonly outer: unknown;
  readonly index: number;
  readonly inner?: unknown;
  /** The inner source's, under a journal. */
  readonly fingerprint?: string;
  /** How many items to pass over instead, if the inner source has no fingerprint and so no cursors to trust. */
  readonly taken: number;
}

/** What an item of the outer source stands for. */
export interface Inner<Item> {
  fingerprint(): Awaitable<string | undefined>;
  open(cursor?: unknown, context?: SourceContext): Awaitable<SourceReader<Item>>;
}

/** Reads the inner sources one after another. Only one is open at a time. */
export class FlatReader<Outer, Item> implements SourceReader<Item, FlatCursor> {
  private batch: SourceBatch<Outer> | undefined;
  /** The current item's place in `batch`, and in the whole outer source. */
  private at = 0;
  private index: number;
  private before: unknown;
  private inner: SourceReader<Item> | undefined;
  private fingerprint: string | undefined;
  private taken = 0;
  private unwanted = 0;
  private doneBeforeBatch = 0;
  private closed = false;

  constructor(
    private readonly outer: SourceReader<Outer>,
    private readonly expand: (item: Outer | BadItem) => Inner<Item>,
    private resumeAt: FlatCursor | undefined,
    private readonly context: SourceContext | undefined,
  ) {
    this.index = resumeAt?.index ?? 0;
    this.before = resumeAt?.outer;
  }

  async read(): Promise<SourceBatch<Item, FlatCursor> | undefined> {
    while (!this.closed && (this.inner || (await this.openNext()))) {
      const batch = await this.inner!.read();
      if (!batch) {
        await this.closeInner();
        this.before = this.batch!.cursorAfter(this.at++);
        this.index++;
        continue;
      }
      const { before: outer, index, fingerprint, taken } = this;
      const from = Math.max(0, this.unwanted - taken);
      this.taken += batch.items.length;
      if (from >= batch.items.length) continue;
      const [outerBatch, outerAt] = [this.batch!, this.at];
      return {
        items: from > 0 ? batch.items.slice(from) : batch.items,
        cursorAfter: (at) =>
          batch.last && from + at + 1 === batch.items.length
            ? { outer: outerBatch.cursorAfter(outerAt), index: index + 1, taken: 0 }
            : { outer, index, fingerprint, inner: batch.cursorAfter(from + at), taken: taken + from + at + 1 },
      };
    }
    return undefined;
  }

  /** In the outer source's units, with each of a batch's items counted alike. */
  progress(): SourceProgress {
    const outer = this.outer.progress?.();
    const inner = this.inner?.progress?.();
    const within = inner?.total ? inner.done / inner.total : 0;
    if (!outer) return { done: this.index + within, total: undefined };
    const share = this.batch?.items.length ? (this.at + within) / this.batch.items.length : 1;
    return { done: this.doneBeforeBatch + (outer.done - this.doneBeforeBatch) * share, total: outer.total };
  }

  async close(): Promise<void> {
    this.closed = true;
    try {
      await this.closeInner();
    } finally {
      await this.outer.close();
    }
  }

  private closeInner(): Awaitable<void> {
    const { inner } = this;
    this.inner = undefined;
    return inner?.close();
  }

  private async openNext(): Promise<boolean> {
    while (!this.batch || this.at === this.batch.items.length) {
      this.doneBeforeBatch = this.outer.progress?.().done ?? 0;
      this.batch = await this.outer.read();
      this.at = 0;
      if (!this.batch || this.closed) return false;
    }
    const item = this.batch.items[this.at];
    const source = this.expand(item);
    const { resumeAt } = this;
    this.resumeAt = undefined;
    this.fingerprint = resumeAt || this.context?.remember ? await source.fingerprint() : undefined;
    if (resumeAt?.fingerprint !== undefined && resumeAt.fingerprint !== this.fingerprint) {
      const name = typeof item === "string" ? item : "the source";
      const advice = "Restore it, or start afresh with --fresh or another journal";
      throw new FlowError("SOURCE_CHANGED", `${name} has changed since this run began reading it. ${advice}`);
    }
    const trusted = this.fingerprint !== undefined;
    this.taken = trusted ? (resumeAt?.taken ?? 0) : 0;
    this.unwanted = trusted ? 0 : (resumeAt?.taken ?? 0);
    this.inner = await source.open(trusted ? resumeAt?.inner : undefined, this.innerContext());
    if (this.closed) await this.closeInner();
    return !this.closed;
  }

  /** Each inner source remembers under names of its own. */
  private innerContext(): SourceContext | undefined {
    const { context, index } = this;
    return (
      context && {
        remember: context.remember && ((name, make) => context.remember!(`${index}/${name}`, make)),
        reads: context.reads?.bind(context),
        log: context.log?.bind(context),
      }
    );
  }
}
