import { notAwaitable, type Awaitable } from "../support/thenable.js";

/** Stands in a batch for an item that could not be read. It goes to the join's `onError`, or else fails the join. */
export class BadItem {
  constructor(
    /** What was there instead, such as the text of a malformed row. */
    readonly input: unknown,
    readonly error: unknown,
  ) {}
}

/** The items that one read gave. Sources hand over many at once, because a promise for each would be the main cost. */
export interface SourceBatch<Item, Cursor = unknown> {
  readonly items: readonly (Item | BadItem)[];
  /** Where to open the source to get the items after `items[index]`. Plain data; it stays valid after later reads. */
  cursorAfter(index: number): Cursor;
}

/** How far a reader has come, in any unit that suits it, such as bytes. */
export interface SourceProgress {
  readonly done: number;
  readonly total: number | undefined;
}

/** One pass over a {@link Source}. */
export interface SourceReader<Item, Cursor = unknown> {
  /** The next items, or `undefined` at the end. Never called while an earlier read is pending. */
  read(): Awaitable<SourceBatch<Item, Cursor> | undefined>;
  progress?(): SourceProgress;
  /** Called exactly once: after the end, an error or a cancellation. A read may still be pending. */
  close(): Awaitable<void>;
}

/** What a source is told when a run with a journal opens it. */
export interface SourceContext {
  /**
   * Gives what `make` gave when this pass first began, such as a list of files. The journal stores that plain data
   * once, under `name`, so `make` is not called again on resume.
   */
  remember<Value>(name: string, make: () => Awaitable<Value>): Promise<Value>;
  /** Says that the pass reads this file. Once the run has finished, its journal is refused if the file has changed. */
  reads(path: string): void;
}

/** Names a function that needs nothing but its arguments, so that a worker can import it. */
export interface ExportedFunction {
  /** A file URL, or a subpath of this package. */
  readonly module: string;
  readonly name: string;
}

/** How a {@link Source} divides into parts, which are plain data that any worker can turn into items. */
export interface SourceParts<Item, Cursor = unknown, Part = unknown> {
  /**
   * Starts a pass whose items are parts. Its cursors are the source's own, and where it cuts depends only on the
   * content and on the cursor that it starts from.
   */
  open(cursor?: Cursor, context?: SourceContext): Awaitable<SourceReader<Part, Cursor>>;
  /** The items of one part, as a plain pass would give them. It may run on another machine. */
  read(part: Part): Awaitable<readonly (Item | BadItem)[]>;
  /** Where `read` is exported, if it uses none of the caller's code. It can then move without its join's `offload`. */
  readonly exported?: ExportedFunction;
}

/** A sequence that can be reopened part-way, so that a journalled run resumes without reading it again. */
export abstract class Source<Item, Cursor = unknown> implements AsyncIterable<Item> {
  /** Starts a pass, at the beginning or at a cursor from an earlier one. */
  abstract open(cursor?: Cursor, context?: SourceContext): Awaitable<SourceReader<Item, Cursor>>;

  /** How it divides for workers. Without parts, its items travel one by one. */
  parts(): SourceParts<Item, Cursor> | undefined {
    return undefined;
  }

  /**
   * Text that changes when the content does. `undefined` says that cursors cannot be trusted, as with standard input:
   * a resumed run then reads from the start, and checks what it skips against a hash.
   */
  abstract fingerprint(): Awaitable<string | undefined>;

  /** Converts each item. One for which `convert` throws becomes a {@link BadItem}. */
  map<Converted>(convert: (item: Item) => Converted): Source<Converted, Cursor> {
    return new MappedSource(this, convert);
  }

  /** Ends after `count` items, bad ones included. */
  take(count: number): Source<Item> {
    if (!(count >= 0) || Math.floor(count) !== count) {
      throw new RangeError(`take() needs a whole number of items, 0 or more, but got ${String(count)}`);
    }
    return new ShortenedSource(this, count);
  }

  /** Reads the source outside a flow. A bad item throws its error. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Item, void, undefined> {
    const reader = await this.open();
    try {
      for (let batch = await reader.read(); batch; batch = await reader.read()) {
        for (const item of batch.items) {
          if (item instanceof BadItem) throw item.error;
          yield item;
        }
      }
    } finally {
      await reader.close();
    }
  }
}

class MappedSource<Item, Converted, Cursor> extends Source<Converted, Cursor> {
  constructor(
    private readonly source: Source<Item, Cursor>,
    private readonly convert: (item: Item) => Converted,
  ) {
    super();
  }

  fingerprint(): Awaitable<string | undefined> {
    return this.source.fingerprint();
  }

  async open(cursor?: Cursor): Promise<SourceReader<Converted, Cursor>> {
    const reader = await this.source.open(cursor);
    const convertOne = (item: Item | BadItem): Converted | BadItem => {
      try {
        return item instanceof BadItem ? item : notAwaitable(this.convert(item), "the result of a source's map");
      } catch (error) {
        return new BadItem(item, error);
      }
    };
    return {
      async read() {
        const batch = await reader.read();
        return batch && { items: batch.items.map(convertOne), cursorAfter: (index) => batch.cursorAfter(index) };
      },
      progress: reader.progress?.bind(reader),
      close: () => reader.close(),
    };
  }
}

interface CountedCursor<Cursor> {
  readonly taken: number;
  readonly inner: Cursor;
}

class ShortenedSource<Item, Cursor> extends Source<Item, CountedCursor<Cursor>> {
  constructor(
    private readonly source: Source<Item, Cursor>,
    private readonly count: number,
  ) {
    super();
  }

  async fingerprint(): Promise<string | undefined> {
    const whole = await this.source.fingerprint();
    return whole === undefined ? undefined : `${whole} take ${this.count}`;
  }

  async open(cursor?: CountedCursor<Cursor>): Promise<SourceReader<Item, CountedCursor<Cursor>>> {
    const { count } = this;
    const reader = await this.source.open(cursor?.inner);
    let taken = cursor?.taken ?? 0;
    return {
      async read() {
        const batch = taken < count ? await reader.read() : undefined;
        if (!batch) return undefined;
        const before = taken;
        const items = batch.items.slice(0, count - before);
        taken += items.length;
        return { items, cursorAfter: (index) => ({ taken: before + index + 1, inner: batch.cursorAfter(index) }) };
      },
      progress() {
        // Whichever end is nearer decides: the count, or that of the source.
        const whole = reader.progress?.();
        return whole?.total && whole.done / whole.total > taken / count ? whole : { done: taken, total: count };
      },
      close: () => reader.close(),
    };
  }
}
