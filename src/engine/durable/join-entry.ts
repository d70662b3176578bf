import { revive, snapshot } from "../../codec/codec.js";
import type { Plan, Site } from "../../flow/program.js";
import type { Backlog, SeenKeys } from "../arrows/backlog.js";
import type { Feed } from "../feeds/feed.js";
import { PromisedFeed } from "../feeds/promised-feed.js";
import { ArrayFeed } from "../feeds/sync-feeds.js";
import type { Tally } from "../watch/tally.js";
import type { CollectorLog } from "./collector-log.js";
import type { FlowEntry } from "./flow-entry.js";
import { keyText } from "./key-text.js";
import { ParentEntry } from "./parent-entry.js";
import { openResumable, type FeedState, type ResumableFeed, type Shelf } from "./resumable-feed.js";
import type { StoredBacklog } from "./stored-backlog.js";

export type ItemCounter = "read" | "collected" | "itemsFiltered" | "itemsFailed";

interface JoinNotes {
  admitted: number;
  feed: FeedState;
  /** What a `graphJoin` has added to its site's counts. */
  counted: Partial<Record<ItemCounter, number>>;
}

/** What a journal keeps of a fan-out, or of a lazy `mapDispatch`: how far its items have been read. */
export class JoinEntry extends ParentEntry<JoinNotes> implements Shelf {
  override notes: Partial<JoinNotes> = {};
  private feed: ResumableFeed | undefined = undefined;

  /** How many children have been started. */
  get admitted(): number {
    return this.notes.admitted ?? 0;
  }

  override flowAt(site: number, index: number): FlowEntry {
    if (index >= this.admitted) {
      this.notes.admitted = index + 1;
      this.touch();
    }
    return super.flowAt(site, index);
  }

  openFeed(items: () => unknown, wake: () => void): Feed {
    // By now the output may have replaced the input.
    if (this.find<CollectorLog>("results", 0)?.finishing) return new ArrayFeed([]);
    const opening = openResumable(items, this.notes.feed, this, wake);
    if (!(opening instanceof Promise)) return (this.feed = opening);
    return new PromisedFeed(
      opening.then((feed) => (this.feed = feed)),
      wake,
    );
  }

  /** Makes the item that was just taken count as unread, so that a resumed run meets it again. */
  putBackItem(): void {
    this.feed?.putBack();
  }

  override write(): void {
    if (this.feed) this.notes.feed = this.feed.state();
    super.write();
  }

  putChunk(sequence: number, bytes: Uint8Array): void {
    this.ownsData = true;
    if (!this.dropped) this.journal.guard(() => this.journal.store.append(this.id, sequence, bytes));
  }

  getChunk(sequence: number): Uint8Array {
    return this.journal.readItem(this.id, sequence);
  }

  dropChunksBefore(sequence: number): void {
    this.journal.guard(() => this.journal.store.trim(this.id, sequence));
  }

  noteCounted(counter: ItemCounter): void {
    const counted = (this.notes.counted ??= {});
    counted[counter] = (counted[counter] ?? 0) + 1;
    this.touch();
  }

  /** A resumed `graphJoin` goes through all its vertices again, and must not count them twice. */
  takeBackCounts(tally: Tally): void {
    for (const [counter, count] of Object.entries(this.notes.counted ?? {})) tally[counter as ItemCounter] -= count;
    this.notes.counted = {};
    this.touch();
  }

  logOf(role: "results" | "failures"): CollectorLog {
    return this.child<CollectorLog>(role, 0);
  }

  seenKeys(): SeenKeys {
    this.ownsData = true;
    const { journal, id } = this;
    return { add: (key) => journal.guard(() => journal.store.addKey(id, keyText(key))) ?? false };
  }

  backlogOf(plan: Plan): Backlog {
    return this.child<StoredBacklog>("backlog", plan.first.id);
  }

  /** The first site of each plan that has one. */
  storedBacklogs(): number[] {
    return this.childrenIn("backlog").map(({ site }) => site);
  }

  addSupply(site: Site, value: unknown): JoinEntry {
    const stored = snapshot(value);
    const supply = this.child<JoinEntry>("supply", site.id, this.journal.nextId);
    supply.value = stored;
    return supply;
  }

  storedSupplies(): JoinEntry[] {
    return this.childrenIn<JoinEntry>("supply");
  }

  /** The value that a supply's items come from. */
  sourceValue(): unknown {
    return revive(this.value!);
  }
}
