import { decode, encode, snapshot } from "../../codec/codec.js";
import { roughSize } from "../../codec/rough-size.js";
import { ENDED, isItem, WAITING, type Feed } from "../../engine/core/feed.js";
import type { PartsOf } from "../../engine/core/recorder.js";
import { LiveFeed } from "../../engine/feeds/live-feed.js";
import { openFeed } from "../../engine/feeds/open-feed.js";
import { SourceFeed } from "../../engine/feeds/source-feed.js";
import { checkedKey } from "../../flow/key.js";
import type { Key } from "../../flow/options.js";
import { LiveSource, Source, type SourceContext, type SourceProgress } from "../../flow/source.js";
import { isThenable, type Awaitable } from "../../support/thenable.js";
import { HashedFeed, sourceChanged, type HashedState } from "./hashed-feed.js";

const CHUNK = { items: 256, bytes: 1024 * 1024 };

/** How far a feed has been read, as a journal stores it. */
export type FeedState =
  | ArrayState
  | HashedState
  | {
      readonly kind: "source";
      readonly fingerprint: string;
      readonly cursor: unknown;
      readonly progress?: SourceProgress;
    }
  | { readonly kind: "live" };

/** `chunk` is the one that holds the next item, and `start` the index of its first. Format 1 had 256 items in each. */
interface ArrayState {
  readonly kind: "array";
  readonly taken: number;
  readonly length: number;
  readonly chunk?: number;
  readonly start?: number;
}

export interface ResumableFeed extends Feed {
  state(): FeedState;
  /** Undoes the last `take`, as far as `state` is concerned. */
  putBack(): void;
}

/** The entry that a feed belongs to. */
export interface FeedStorage {
  /** Whether its commits are also those of unrelated flows, as in a service. */
  readonly isShared: boolean;
  touch(): void;
  putChunk(sequence: number, bytes: Uint8Array): void;
  getChunk(sequence: number): Uint8Array;
  dropChunksBefore(sequence: number): void;
  hasKey(set: string, key: Key): boolean;
  addKey(set: string, key: Key): boolean;
  afterCommit(wake: () => void): void;
  committed(): Promise<void>;
  noteLive(): void;
}

interface Opening {
  /** Where an earlier process had got to. */
  readonly stored: FeedState | undefined;
  readonly storage: FeedStorage;
  readonly context: SourceContext;
  readonly wake: () => void;
  readonly inParts: PartsOf | undefined;
}

export function openResumable(items: () => unknown, opening: Opening): ResumableFeed | Promise<ResumableFeed> {
  const { stored, storage, context, wake, inParts } = opening;
  if (stored?.kind === "array") return new StoredArray(storage, stored);
  const given = items();
  if (isThenable(given)) return Promise.resolve(given).then((got) => openResumable(() => got, opening));
  if (Array.isArray(given) && !stored) return StoredArray.store(given, storage);
  if (given instanceof LiveSource && (stored?.kind ?? "live") === "live") return new StoredLiveFeed(given, opening);
  const byHash = (): ResumableFeed => {
    if (stored && stored.kind !== "iterable") throw sourceChanged();
    inParts?.(given, false);
    return new HashedFeed(openFeed(given, context, wake), stored, storage, wake);
  };
  if (!(given instanceof Source) || given instanceof LiveSource || stored?.kind === "iterable") return byHash();
  return (async () => {
    const fingerprint = await given.fingerprint();
    if (fingerprint === undefined) return byHash();
    if (stored && stored.kind !== "source") throw sourceChanged();
    if (stored && stored.fingerprint !== fingerprint && !(await given.matches?.(stored.fingerprint)))
      throw sourceChanged();
    return new CursorFeed(inParts?.(given, true) ?? given, stored, fingerprint, opening);
  })();
}

/** An array, stored whole and read back a chunk at a time. */
class StoredArray implements ResumableFeed {
  readonly isFinite = true;
  private readonly length: number;
  private taken: number;
  private chunk: number;
  private start: number;
  private items: unknown[] | undefined = undefined;

  constructor(
    private readonly storage: FeedStorage,
    { taken, length, chunk = Math.floor(taken / CHUNK.items), start = chunk * CHUNK.items }: ArrayState,
  ) {
    this.length = length;
    this.taken = taken;
    this.chunk = chunk;
    this.start = start;
  }

  static store(items: readonly unknown[], storage: FeedStorage): StoredArray {
    for (let chunk = 0, start = 0, end = 0; start < items.length; start = end) {
      for (let bytes = 0; end < items.length && end - start < CHUNK.items && bytes < CHUNK.bytes;)
        bytes += roughSize(items[end++]);
      storage.putChunk(chunk++, encode(items.slice(start, end), "items"));
    }
    storage.touch();
    return new StoredArray(storage, { kind: "array", taken: 0, length: items.length });
  }

  take(): unknown {
    if (this.taken === this.length) return ENDED;
    let items = (this.items ??= decode(this.storage.getChunk(this.chunk)) as unknown[]);
    if (this.taken === this.start + items.length) {
      this.start = this.taken;
      items = this.items = decode(this.storage.getChunk(++this.chunk)) as unknown[];
      this.storage.dropChunksBefore(this.chunk);
    }
    this.storage.touch();
    return items[this.taken++ - this.start];
  }

  putBack(): void {
    this.taken--;
  }

  state(): FeedState {
    return { kind: "array", taken: this.taken, length: this.length, chunk: this.chunk, start: this.start };
  }

  close(): void {}

  progress(): SourceProgress {
    return { done: this.taken, total: this.length };
  }
}

class CursorFeed extends SourceFeed implements ResumableFeed {
  private readonly storage: FeedStorage;

  constructor(
    source: Source<unknown>,
    stored: { readonly cursor: unknown; readonly progress?: SourceProgress } | undefined,
    private readonly fingerprint: string,
    { storage, context, wake }: Opening,
  ) {
    super(source, stored?.cursor, context, wake, stored?.progress);
    this.storage = storage;
  }

  override take(): unknown {
    const item = super.take();
    if (item !== WAITING) this.storage.touch();
    if (this.storage.isShared && isItem(item)) this.checkCursor();
    return item;
  }

  /** A cursor that throws or cannot be stored fails its own join here. At the commit it would fail every flow. */
  private checkCursor(): void {
    try {
      snapshot(this.cursor(), "cursor");
    } catch (thrown) {
      this.putBack();
      throw thrown;
    }
  }

  state(): FeedState {
    return { kind: "source", fingerprint: this.fingerprint, cursor: this.cursor(), progress: this.progress() };
  }
}

/** A queue, which is never replayed. A message is acknowledged once it is stored, and one that comes again is dropped. */
class StoredLiveFeed extends LiveFeed implements ResumableFeed {
  private readonly storage: FeedStorage;
  /** Taken since the last commit. Their ids are stored with it, so that the last one can still be put back. */
  private readonly unstored = new Map<Key, unknown[]>();
  private lastId: Key = undefined;

  constructor(source: LiveSource<unknown>, { storage, context, wake }: Opening) {
    super(source, context, wake);
    this.storage = storage;
    storage.noteLive();
  }

  override take(): unknown {
    for (;;) {
      const item = super.take();
      if (item === WAITING || item === ENDED) return item;
      const id = (this.lastId = checkedKey(this.source.options.id(this.last), "a live source's id"));
      if (id === undefined) throw new TypeError("a live source's id gave undefined. It must tell messages apart");
      const isRepeat = this.unstored.has(id) || this.storage.hasKey("message ", id);
      this.unstored.set(id, [...(this.unstored.get(id) ?? []), this.last]);
      this.storage.touch();
      if (!isRepeat) return item;
    }
  }

  putBack(): void {
    this.unstored.delete(this.lastId);
  }

  state(): FeedState {
    const messages = [...this.unstored.values()].flat();
    for (const id of this.unstored.keys()) this.storage.addKey("message ", id);
    this.unstored.clear();
    if (messages.length > 0) this.storage.afterCommit(() => messages.forEach((message) => this.acknowledge(message)));
    return { kind: "live" };
  }

  override receipt(): undefined {}

  /** What has been taken is acknowledged before the queue is closed. */
  override close(): Awaitable<unknown> {
    return this.storage.committed().then(() => super.close());
  }
}
