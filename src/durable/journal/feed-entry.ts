import { revive, snapshot } from "../../codec/codec.js";
import type { Feed } from "../../engine/core/feed.js";
import type { FeedRecord, LazyItemsOrigin, LazyItemsRecord, PartsOf } from "../../engine/core/recorder.js";
import { PromisedFeed } from "../../engine/feeds/promised-feed.js";
import { ArrayFeed } from "../../engine/feeds/sync-feeds.js";
import type { FlowError } from "../../errors/flow-error.js";
import { keyText } from "../../flow/key.js";
import type { Key } from "../../flow/options.js";
import type { SourceContext } from "../../flow/source.js";
import type { Awaitable } from "../../support/thenable.js";
import type { EntryRow } from "../sqlite/entry-log.js";
import { Entry } from "./entry.js";
import type { FlowEntry } from "./flow-entry.js";
import type { JoinEntry } from "./join-entry.js";
import { openResumable, type FeedState, type FeedStorage, type ResumableFeed } from "./resumable-feed.js";

export interface FeedNotes {
  feed: FeedState;
}

/** An entry that says how far some items have been read. */
export class FeedEntry<Notes extends FeedNotes> extends Entry<Notes> implements FeedRecord, FeedStorage {
  override notes: Partial<Notes> = {};
  private feed: ResumableFeed | undefined = undefined;

  get isShared(): boolean {
    return this.journal.isService;
  }

  /** Whether the items must not be read again. */
  protected get isExhausted(): boolean {
    return false;
  }

  openFeed(items: () => unknown, given: SourceContext, wake: () => void, inParts?: PartsOf): Feed {
    if (this.isExhausted) return new ArrayFeed([]);
    const context = {
      ...given,
      remember: this.remember.bind(this),
      reads: (path: string) => this.journal.files.reads(path),
    };
    const stored = this.notes.feed;
    const opening = openResumable(items, { stored, storage: this, context, wake, inParts });
    if (!(opening instanceof Promise)) return (this.feed = opening);
    const opened = opening.then((feed) => (this.feed = feed));
    return new PromisedFeed(opened, wake, stored?.kind === "source" ? stored.progress : undefined);
  }

  private async remember<Value>(name: string, make: () => Awaitable<Value>): Promise<Value> {
    const memos = this.childrenIn<Entry<{ name: string }>>("memo");
    const stored = memos.find(({ notes }) => notes!.name === name);
    if (stored) return revive(stored.value!) as Value;
    const value = await make();
    const kept = snapshot(value);
    Object.assign(this.child("memo", 0, this.journal.nextId), { value: kept, notes: { name } });
    // The steps that follow may change what `make` looked at.
    await this.journal.committed();
    return value;
  }

  putBackItem(): void {
    this.feed?.putBack();
  }

  override row(): EntryRow {
    if (this.feed) this.notes.feed = this.feed.state();
    return super.row();
  }

  putChunk(sequence: number, bytes: Uint8Array): void {
    this.ownsData = true;
    if (!this.dropped) this.journal.guard(() => this.journal.store.owned.append(this.id, sequence, bytes));
  }

  getChunk(sequence: number): Uint8Array {
    return this.journal.readItem(this.id, sequence);
  }

  dropChunksBefore(sequence: number): void {
    this.journal.guard(() => this.journal.store.owned.trim(this.id, sequence));
  }

  /** `set` keeps the keys of several sets apart. */
  hasKey(set: string, key: Key): boolean {
    return this.journal.guard(() => this.journal.store.owned.hasKey(this.id, set + keyText(key))) ?? true;
  }

  addKey(set: string, key: Key): boolean {
    this.ownsData = true;
    return this.journal.guard(() => this.journal.store.owned.addKey(this.id, set + keyText(key))) ?? false;
  }

  afterCommit(wake: () => void): void {
    this.journal.afterCommit(() => this.journal.isIntact && wake());
  }

  committed(): Promise<void> {
    return this.journal.committed();
  }

  noteLive(): void {
    this.journal.liveJoins.add(this.role === "supply" ? this.parent! : this);
  }
}

interface LazyItemsNotes extends FeedNotes, Pick<LazyItemsOrigin, "family" | "index" | "depth"> {}

/** The lazy items of one `mapDispatch`, with the value that they come from. */
export class LazyItemsEntry extends FeedEntry<LazyItemsNotes> implements LazyItemsRecord {
  origin(): LazyItemsOrigin {
    const { family, index = 0, depth = 0 } = this.notes;
    return { site: this.journal.program.sites[this.site], value: revive(this.value!), family, index, depth };
  }

  forget(): void {
    this.drop();
  }

  fail(index: number, error: FlowError): FlowEntry {
    return (this.parent as JoinEntry).replaceWithFailure(this, index, error);
  }
}
