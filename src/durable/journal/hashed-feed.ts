import type { Hash } from "node:crypto";
import { setImmediate } from "node:timers";
import { crc32 } from "node:zlib";
import { encode, packPlain, portableError, unpackPlain } from "../../codec/codec.js";
import { ENDED, WAITING, type Feed } from "../../engine/core/feed.js";
import { FlowError } from "../../errors/flow-error.js";
import { preview } from "../../errors/message.js";
import { BadItem, type SourceProgress } from "../../flow/source.js";
import { crypto } from "../../support/digest.js";
import type { Awaitable } from "../../support/thenable.js";
import type { FeedStorage, ResumableFeed } from "./resumable-feed.js";

const SKIPS_PER_TURN = 1000;
const ADVICE = "Restore it, or start afresh with --fresh or another journal";

/** `hash` covers all the items taken. The entry's list has `chunks` of a checksum for each; format 1 has none. */
export interface HashedState {
  readonly kind: "iterable";
  readonly taken: number;
  readonly hash: string;
  readonly chunks?: number;
}

export function sourceChanged(): FlowError {
  return new FlowError("SOURCE_CHANGED", `the source has changed since this run began reading it. ${ADVICE}`);
}

/** Any iterable with no cursor. On resume it starts again, and each item that it skips must be as it was. */
export class HashedFeed implements ResumableFeed {
  private readonly hash: Hash = crypto().createHash("sha256");
  private taken = 0;
  /** The last item, which is hashed late so that it can be put back. */
  private last: Uint8Array | undefined = undefined;
  private chunks = 0;
  /** Checksums that have yet to be stored; or, while it skips, to be compared, last first. */
  private sums: number[] = [];

  constructor(
    private readonly inner: Feed,
    private unverified: HashedState | undefined,
    private readonly storage: FeedStorage,
    private readonly wake: () => void,
  ) {}

  get isFinite(): boolean | undefined {
    return this.inner.isFinite;
  }

  take(): unknown {
    if (this.unverified && !this.skip(this.unverified)) return WAITING;
    const item = this.takeAndHash();
    if (item !== WAITING) this.storage.touch();
    if (item !== WAITING && item !== ENDED) this.sums.push(crc32(this.last!));
    return item;
  }

  private skip({ taken, hash, chunks }: HashedState): boolean {
    for (let skipped = 0; this.taken < taken; skipped++) {
      const item = skipped < SKIPS_PER_TURN ? this.takeAndHash() : WAITING;
      if (skipped === SKIPS_PER_TURN) setImmediate(this.wake);
      if (item === WAITING) return false;
      if (item === ENDED) throw sourceChanged();
      if (chunks === undefined) this.sums.push(crc32(this.last!));
      else this.compare(item);
    }
    if (this.digest() !== hash) throw sourceChanged();
    this.unverified = undefined;
    return true;
  }

  /** Fails at the first item that differs, and puts it in the error: if the iterable reads a queue, it would be lost. */
  private compare(item: unknown): void {
    if (this.sums.length === 0) this.sums = (unpackPlain(this.storage.getChunk(this.chunks++)) as number[]).reverse();
    if (this.sums.pop() === crc32(this.last!)) return;
    const problem = `the source has changed since this run began reading it: item ${this.taken} is now ${preview(item)}`;
    const advice = `Nothing has handled that item, which is this error's item. ${ADVICE}. For a queue, use Source.live`;
    throw new FlowError("SOURCE_CHANGED", `${problem}. ${advice}`, { item });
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
    this.sums.pop();
    this.taken--;
  }

  private digest(): string {
    return this.hash
      .copy()
      .update(this.last ?? "")
      .digest("hex");
  }

  state(): HashedState {
    if (this.unverified) return this.unverified;
    if (this.sums.length > 0) this.storage.putChunk(this.chunks++, packPlain(this.sums.splice(0)));
    return { kind: "iterable", taken: this.taken, hash: this.digest(), chunks: this.chunks };
  }

  close(): Awaitable<unknown> {
    return this.inner.close();
  }

  progress(): SourceProgress | undefined {
    return this.inner.progress();
  }
}
