import type { Hash } from "node:crypto";
import { setImmediate } from "node:timers";
import { decode, encode, portableError } from "../../codec/codec.js";
import { FlowError } from "../../errors/flow-error.js";
import { BadItem, Source, type SourceProgress } from "../../flow/source.js";
import { crypto } from "../../support/digest.js";
import { isThenable, type Awaitable } from "../../support/thenable.js";
import { ENDED, WAITING, type Feed } from "../feeds/feed.js";
import { openFeed } from "../feeds/open-feed.js";
import { SourceFeed } from "../feeds/source-feed.js";

const ITEMS_PER_CHUNK = 256;
const SKIPS_PER_TURN = 1000;

/** How far a feed has been read, as a journal stores it. */
export type FeedState =
  | { readonly kind: "array"; readonly taken: number; readonly length: number }
  | { readonly kind: "source"; readonly fingerprint: string; readonly cursor: unknown }
  | { readonly kind: "iterable"; readonly taken: number; readonly hash: string };

export interface ResumableFeed extends Feed {
  state(): FeedState;
  /** Undoes the last `take`, as far as `state` is concerned. */
  putBack(): void;
}

/** The entry that a feed belongs to. */
export interface Shelf {
  touch(): void;
  putChunk(sequence: number, bytes: Uint8Array): void;
  getChunk(sequence: number): Uint8Array;
  dropChunksBefore(sequence: number): void;
}

/** Opens items afresh, or where `stored` says that an earlier process had got to. */
export function openResumable(
  items: () => unknown,
  stored: FeedState | undefined,
  shelf: Shelf,
  wake: () => void,
): ResumableFeed | Promise<ResumableFeed> {
  if (stored?.kind === "array") return new StoredArray(shelf, stored.length, stored.taken);
  const given = items();
  if (isThenable(given)) return Promise.resolve(given).then((got) => openResumable(() => got, stored, shelf, wake));
  if (Array.isArray(given) && !stored) return StoredArray.shelve(given, shelf);
  const byHash = (): ResumableFeed => {
    if (stored?.kind === "source") throw changed();
    return new HashedFeed(openFeed(given, wake), stored, shelf, wake);
  };
  if (!(given instanceof Source)) return byHash();
  return Promise.resolve(given.fingerprint()).then(async (fingerprint) => {
    if (fingerprint === undefined || stored?.kind === "iterable") return byHash();
    if (stored && stored.fingerprint !== fingerprint && !(await given.matches?.(stored.fingerprint))) throw changed();
    return new CursorFeed(new SourceFeed(given, stored?.cursor, wake), fingerprint, shelf);
  });
}

function changed(): FlowError {
  const advice = "Restore it, or start afresh with --fresh or another journal";
  return new FlowError("SOURCE_CHANGED", `the source has changed since this run began reading it. ${advice}`);
}

/** An array, stored whole and read back a chunk at a time. */
class StoredArray implements ResumableFeed {
  private chunk: unknown[] = [];
  private chunkNumber = -1;

  constructor(
    private readonly shelf: Shelf,
    private readonly length: number,
    private taken: number,
  ) {}

  static shelve(items: readonly unknown[], shelf: Shelf): StoredArray {
    for (let start = 0; start < items.length; start += ITEMS_PER_CHUNK) {
      shelf.putChunk(start / ITEMS_PER_CHUNK, encode(items.slice(start, start + ITEMS_PER_CHUNK), "items"));
    }
    shelf.touch();
    return new StoredArray(shelf, items.length, 0);
  }

  take(): unknown {
    if (this.taken === this.length) return ENDED;
    const chunkNumber = Math.floor(this.taken / ITEMS_PER_CHUNK);
    if (chunkNumber !== this.chunkNumber) {
      this.chunk = decode(this.shelf.getChunk(chunkNumber)) as unknown[];
      this.chunkNumber = chunkNumber;
      this.shelf.dropChunksBefore(chunkNumber);
    }
    this.shelf.touch();
    return this.chunk[this.taken++ % ITEMS_PER_CHUNK];
  }

  putBack(): void {
    this.taken--;
  }

  state(): FeedState {
    return { kind: "array", taken: this.taken, length: this.length };
  }

  close(): void {}

  progress(): SourceProgress {
    return { done: this.taken, total: this.length };
  }
}

abstract class WrappingFeed<Inner extends Feed> {
  constructor(protected readonly inner: Inner) {}

  close(): Awaitable<unknown> {
    return this.inner.close();
  }

  progress(): SourceProgress | undefined {
    return this.inner.progress();
  }
}

class CursorFeed extends WrappingFeed<SourceFeed> implements ResumableFeed {
  constructor(
    inner: SourceFeed,
    private readonly fingerprint: string,
    private readonly shelf: Shelf,
  ) {
    super(inner);
  }

  take(): unknown {
    const item = this.inner.take();
    if (item !== WAITING) this.shelf.touch();
    return item;
  }

  putBack(): void {
    this.inner.putBack();
  }

  state(): FeedState {
    return { kind: "source", fingerprint: this.fingerprint, cursor: this.inner.cursor() };
  }
}

/** Any other iterable. On resume it starts again, and what it skips must hash as it did before. */
class HashedFeed extends WrappingFeed<Feed> implements ResumableFeed {
  private readonly hash: Hash = crypto().createHash("sha256");
  private taken = 0;
  /** The last item, which is hashed late so that it can be put back. */
  private last: Uint8Array | undefined = undefined;

  constructor(
    inner: Feed,
    private unverified: (FeedState & { kind: "iterable" }) | undefined,
    private readonly shelf: Shelf,
    private readonly wake: () => void,
  ) {
    super(inner);
  }

  take(): unknown {
    if (this.unverified && !this.skip(this.unverified)) return WAITING;
    const item = this.takeAndHash();
    if (item !== WAITING) this.shelf.touch();
    return item;
  }

  private skip({ taken, hash }: { taken: number; hash: string }): boolean {
    for (let skipped = 0; this.taken < taken; skipped++) {
      const item = skipped < SKIPS_PER_TURN ? this.takeAndHash() : WAITING;
      if (skipped === SKIPS_PER_TURN) setImmediate(this.wake);
      if (item === WAITING) return false;
      if (item === ENDED) throw changed();
    }
    if (this.digest() !== hash) throw changed();
    this.unverified = undefined;
    return true;
  }

  private takeAndHash(): unknown {
    const item = this.inner.take();
    if (item === WAITING || item === ENDED) return item;
    if (this.last) this.hash.update(this.last);
    this.last = encode(portableError(item instanceof BadItem ? item.input : item));
    this.taken++;
    return item;
  }

  putBack(): void {
    this.last = undefined;
    this.taken--;
  }

  private digest(): string {
    return this.hash
      .copy()
      .update(this.last ?? "")
      .digest("hex");
  }

  state(): FeedState {
    return this.unverified ?? { kind: "iterable", taken: this.taken, hash: this.digest() };
  }
}
