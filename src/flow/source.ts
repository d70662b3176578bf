import { notAwaitable, type Awaitable } from "../support/thenable.js";
import { FlatReader, type FlatCursor, type Inner } from "./flat-reader.js";
import { BadItem, type SourceContext, type SourceParts, type SourceReader } from "./source-reader.js";

export * from "./source-reader.js";

/** A sequence that can be reopened part-way, so that a journalled run resumes without reading it again. */
export abstract class Source<Item, Cursor = unknown> implements AsyncIterable<Item> {
  /**
   * Wraps a queue, which is never replayed. With a journal, a message is acknowledged once it is stored, and one that is
   * delivered again is dropped by its `id`. Without one, it is acknowledged once its result or failure has been collected.
   */
  static live<Message>(
    messages: AsyncIterable<Message> | Iterable<Message>,
    options: LiveOptions<Message>,
  ): Source<Message> {
    if (typeof options?.id !== "function" || typeof options.acknowledge !== "function") {
      throw new TypeError("Source.live needs two functions of a message: { id, acknowledge }");
    }
    return new LiveSource(messages, options, (message) => message as Message);
  }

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

  /** Whether a stored fingerprint that is not the current one, such as an older version's, still fits the content. */
  matches?(stored: string): Awaitable<boolean>;

  /** Converts each item. One for which `convert` throws becomes a {@link BadItem}. */
  map<Converted>(convert: (item: Item) => Converted): Source<Converted, Cursor> {
    return new MappedSource(this, convert);
  }

  /**
   * Replaces each item by the items of the source or iterable that `expand` gives for it. `expand` is called again on
   * resume, and on workers, so it must give the same each time. An item for which it throws becomes a {@link BadItem}.
   */
  flatMap<Out>(expand: (item: Item) => Source<Out> | Iterable<Out>): Source<Out> {
    return new FlatSource(this, expand);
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

/** Options of {@link Source.live}. */
export interface LiveOptions<Message> {
  /** Tells messages apart, and is the same when one is delivered again. */
  id(message: Message): string | number | bigint;
  acknowledge(message: Message): unknown;
}

/** @internal The engine reads it a message at a time, since only the engine knows when each may be acknowledged. */
export class LiveSource<Item> extends Source<Item> {
  constructor(
    private readonly iterable: AsyncIterable<unknown> | Iterable<unknown>,
    readonly options: LiveOptions<unknown>,
    private readonly convert: (message: unknown) => Item,
  ) {
    super();
  }

  messages(): AsyncIterable<unknown> {
    const { iterable } = this;
    if (Symbol.asyncIterator in iterable) return iterable;
    // eslint-disable-next-line @typescript-eslint/require-await -- it makes an async iterable of a plain one
    return (async function* () {
      yield* iterable;
    })();
  }

  itemOf(message: unknown): Item | BadItem {
    try {
      return notAwaitable(this.convert(message), "the result of a source's map");
    } catch (error) {
      return new BadItem(message, error);
    }
  }

  override map<Converted>(convert: (item: Item) => Converted): Source<Converted> {
    return new LiveSource(this.iterable, this.options, (message) => convert(this.convert(message)));
  }

  open(): never {
    throw new TypeError("a live source goes straight to a join or to stream. It has map, but no take or flatMap");
  }

  fingerprint(): undefined {}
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

  override async matches(stored: string): Promise<boolean> {
    return (await this.source.matches?.(stored)) === true;
  }

  async open(cursor?: Cursor, context?: SourceContext): Promise<SourceReader<Converted, Cursor>> {
    const reader = await this.source.open(cursor, context);
    return {
      read: async () => {
        const batch = await reader.read();
        if (!batch) return undefined;
        return {
          items: this.convertAll(batch.items),
          cursorAfter: (index) => batch.cursorAfter(index),
          last: batch.last,
        };
      },
      progress: reader.progress?.bind(reader),
      close: () => reader.close(),
    };
  }

  override parts(): SourceParts<Converted, Cursor> | undefined {
    const parts = this.source.parts();
    return (
      parts && {
        open: (cursor, context) => parts.open(cursor, context),
        size: (part) => parts.size(part),
        read: async (part) => this.convertAll(await parts.read(part)),
      }
    );
  }

  private convertAll(items: readonly (Item | BadItem)[]): (Converted | BadItem)[] {
    return items.map((item) => {
      try {
        return item instanceof BadItem ? item : notAwaitable(this.convert(item), "the result of a source's map");
      } catch (error) {
        return new BadItem(item, error);
      }
    });
  }
}

/** A part of an item's own source, or else some items that have been read already. */
type FlatPart<Outer> =
  | { readonly size: number; readonly item: Outer; readonly part: unknown }
  | { readonly size: number; readonly values: readonly unknown[]; readonly errors: readonly [number, unknown][] };

class FlatSource<Outer, Item> extends Source<Item, FlatCursor> {
  constructor(
    private readonly source: Source<Outer>,
    private readonly expand: (item: Outer) => Source<Item> | Iterable<Item>,
  ) {
    super();
  }

  /** The cursor holds the fingerprint of the inner source that it is in. Those that are finished may change. */
  async fingerprint(): Promise<string | undefined> {
    const outer = await this.source.fingerprint();
    return outer === undefined ? undefined : `${outer} flat`;
  }

  async open(cursor?: FlatCursor, context?: SourceContext): Promise<SourceReader<Item, FlatCursor>> {
    const outer = await this.source.open(cursor?.outer, context);
    return new FlatReader(outer, (item) => this.inner(item), cursor, context);
  }

  /** Where the outer source has parts it is the long one, and a part for each of its items would cost too much. */
  override parts(): SourceParts<Item, FlatCursor, FlatPart<Outer>> | undefined {
    if (this.source.parts()) return undefined;
    return {
      open: async (cursor, context) => {
        const outer = await this.source.open(cursor?.outer, context);
        return new FlatReader(outer, (item) => this.innerParts(item), cursor, context);
      },
      size: (part) => part.size,
      read: async (part) => {
        if ("part" in part) return this.inner(part.item).parts()!.read(part.part);
        const items = [...part.values] as (Item | BadItem)[];
        for (const [index, error] of part.errors) items[index] = new BadItem(items[index], error);
        return items;
      },
    };
  }

  private inner(item: Outer | BadItem): Source<Item> {
    try {
      if (item instanceof BadItem) return new ListSource<Item>([item]);
      const inner = notAwaitable(this.expand(item), "the result of a source's flatMap");
      return inner instanceof Source ? inner : new ListSource([...inner]);
    } catch (error) {
      return new ListSource<Item>([new BadItem(item, error)]);
    }
  }

  private innerParts(item: Outer | BadItem): Inner<FlatPart<Outer>> {
    const source = this.inner(item);
    const parts = source.parts();
    const toParts = (items: readonly unknown[]): FlatPart<Outer>[] => {
      if (parts) return items.map((part) => ({ size: parts.size(part), item: item as Outer, part }));
      const values = items.map((item) => (item instanceof BadItem ? item.input : item));
      const errors = items.flatMap((item, at): [number, unknown][] =>
        item instanceof BadItem ? [[at, item.error]] : [],
      );
      return items.length > 0 ? [{ size: items.length, values, errors }] : [];
    };
    return {
      fingerprint: () => source.fingerprint(),
      async open(cursor, context) {
        const reader = await (parts ?? source).open(cursor, context);
        return {
          async read() {
            const batch = await reader.read();
            const cursorAfter = (index: number): unknown => batch!.cursorAfter(parts ? index : batch!.items.length - 1);
            return batch && { items: toParts(batch.items), cursorAfter, last: batch.last };
          },
          progress: reader.progress?.bind(reader),
          close: () => reader.close(),
        };
      },
    };
  }
}

class ListSource<Item> extends Source<Item, number> {
  constructor(private readonly items: readonly (Item | BadItem)[]) {
    super();
  }

  fingerprint(): string {
    return `${this.items.length} items`;
  }

  open(start = 0): SourceReader<Item, number> {
    const batches = [{ items: this.items.slice(start), cursorAfter: (index: number) => start + index + 1 }];
    return { read: () => batches.pop(), close() {} };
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

  override async matches(stored: string): Promise<boolean> {
    const suffix = ` take ${this.count}`;
    return stored.endsWith(suffix) && (await this.source.matches?.(stored.slice(0, -suffix.length))) === true;
  }

  async open(
    cursor?: CountedCursor<Cursor>,
    context?: SourceContext,
  ): Promise<SourceReader<Item, CountedCursor<Cursor>>> {
    const { count } = this;
    const reader = await this.source.open(cursor?.inner, context);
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
