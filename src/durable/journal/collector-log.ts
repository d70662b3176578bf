import { resolve } from "node:path";
import { packPlain, revive, snapshot, unpackPlain, type Snapshot } from "../../codec/codec.js";
import { NotSerializableError } from "../../codec/not-serializable.js";
import type { ChildRecord, CollectorCalls, CollectorRecord } from "../../engine/core/recorder.js";
import type { Collection, CollectorContext } from "../../flow/collector.js";
import type { Failure } from "../../flow/options.js";
import { andThen, isThenable, type Awaitable } from "../../support/thenable.js";
import type { EntryRow } from "../sqlite/entry-log.js";
import { WORKING_FILE_SUFFIX } from "../sqlite/owned-data.js";
import { Entry } from "./entry.js";
import { snapshotOfFailure, type FlowEntry } from "./flow-entry.js";
import type { JoinEntry } from "./join-entry.js";

/** A collector that has something to abort writes outside the process, so its checkpoints cost a sync of their own. */
const BYTES_BETWEEN_EXTERNAL_CHECKPOINTS = 256 * 1024;
/** The items of one commit are split into rows of about this size, since SQLite refuses a row over 1 GB. */
const CHUNK_BYTES = 1024 * 1024;

/** A snapshot of an item; of a part, with how many items it merges; or of a retried item, with where it belongs. */
type Logged = readonly [...Snapshot, merged?: number, place?: number, index?: number];

interface LogNotes {
  /** The log is the chunks from `first` up to `next`. */
  first: number;
  next: number;
  /** How many items it has taken, without those that were retried. */
  count: number;
  finishing: boolean;
  /** What its collector says, and whether its checkpoint is still the one from before a `finish` that completed. */
  reopenable?: boolean;
  reopened?: boolean;
}

/**
 * A collector's last checkpoint, in `value`, and the items added since. An item is logged in the commit that forgets
 * the flow that made it, so it is collected exactly once however seldom, or slowly, the collector checkpoints.
 */
export class CollectorLog extends Entry<LogNotes> implements CollectorRecord {
  override notes: LogNotes = { first: 0, next: 0, count: 0, finishing: false };
  private staged: Logged | undefined = undefined;
  private unwritten: Logged[] = [];
  private bytesSinceCheckpoint = 0;
  private calls: CollectorCalls | undefined = undefined;
  private checkpoints: "possible" | "under way" | "impossible" = "possible";

  private get join(): JoinEntry {
    return this.parent as JoinEntry;
  }

  private get collection(): Collection<unknown, unknown> | undefined {
    return this.calls?.collection;
  }

  get finishing(): boolean {
    return this.notes.finishing;
  }

  get count(): number {
    return this.notes.count;
  }

  /** The failures of a reopened join are collected afresh, and must not meet the working file of those before. */
  get idSuffix(): string {
    const { generation } = this.join.notes;
    return generation && this.role === "failures" ? `-${generation}` : "";
  }

  /** Retried results go into their places, which a collection that is rebuilt from the whole log allows. */
  get defers(): boolean {
    return this.join.notes.generation !== undefined && this.keepsPlaces;
  }

  get keepsPlaces(): boolean {
    return this.role === "results" && this.join.keepsFailures && this.collection?.checkpoint === undefined;
  }

  context(): Omit<CollectorContext, "id"> {
    const { files } = this.journal;
    return {
      durable: true,
      checkpoint: this.value ? revive(this.value) : undefined,
      finishing: this.notes.finishing,
      reopened: this.notes.reopened === true,
      registerWorkingFile: (path) => this.registerWorkingFile(path),
      writes: (path) => files.writes(path),
      streamed: (path, bytes) => files.streamed(this.id, path, bytes),
    };
  }

  private async registerWorkingFile(path: string): Promise<void> {
    if (!path.endsWith(WORKING_FILE_SUFFIX)) {
      throw new TypeError(`the name of a working file must end in ${WORKING_FILE_SUFFIX}, and ${path} does not`);
    }
    if (this.dropped) return;
    this.ownsData = true;
    this.journal.guard(() => this.journal.store.owned.addWorkingFile(this.id, resolve(path)));
    await this.journal.committed();
  }

  attach(calls: CollectorCalls, reopenable: boolean): void {
    this.calls = calls;
    this.notes.reopenable = reopenable;
    if (this.notes.first !== this.notes.next) calls.call(() => (this.defers ? undefined : this.replay([])));
  }

  /** `late` are retried results, last first. */
  private async replay(late: Logged[]): Promise<void> {
    const collection = this.collection!;
    let place = 0;
    const give = ([size, wire, merged]: Logged): unknown =>
      merged !== undefined ? collection.merge!(revive([size, wire])) : collection.add(revive([size, wire]));
    const { defers } = this;
    for (const logged of this.logged()) {
      if (defers && logged[3] !== undefined) continue;
      while (late.length > 0 && late.at(-1)![3]! <= place) await give(late.pop()!);
      this.bytesSinceCheckpoint += logged[0];
      place += logged[2] ?? 1;
      const pending = give(logged);
      if (isThenable(pending)) await pending;
    }
    while (late.length > 0) await give(late.pop()!);
  }

  private *logged(): Generator<Logged> {
    const { first, next } = this.notes;
    for (let sequence = first; sequence < next; sequence++)
      yield* unpackPlain(this.journal.readItem(this.id, sequence)) as Logged[];
  }

  stage(item: unknown, merged?: number): void {
    const stored = this.role === "failures" ? snapshotOfFailure(item as Failure<unknown>) : snapshot(item, "result");
    this.staged = merged === undefined ? stored : [...stored, merged];
  }

  confirm(child?: ChildRecord): void {
    const staged = this.staged!;
    const place = this.role === "results" ? (child as FlowEntry | undefined)?.notes?.place : undefined;
    this.staged = undefined;
    // A stream's reader has had it, and a resumed one must not get it again.
    if (this.role === "results" && this.journal.program.sites[this.join.site].arrow.gate) return;
    this.unwritten.push(place === undefined ? staged : [staged[0], staged[1], undefined, place, child!.index]);
    if (place === undefined) this.notes.count += staged[2] ?? 1;
    this.bytesSinceCheckpoint += staged[0];
    this.touch();
  }

  override row(): EntryRow {
    this.flush();
    return super.row();
  }

  override write(): void {
    super.write();
    if (this.isCheckpointDue()) this.journal.afterCommit(() => this.checkpointSoon());
  }

  private flush(): void {
    if (this.unwritten.length === 0) return;
    this.ownsData = true;
    const items = this.unwritten;
    this.unwritten = [];
    for (let start = 0, end = 0; start < items.length; start = end) {
      for (let bytes = 0; end < items.length && bytes < CHUNK_BYTES;) bytes += items[end++][0];
      const chunk = packPlain(items.slice(start, end));
      this.journal.guard(() => this.journal.store.owned.append(this.id, this.notes.next++, chunk));
    }
    this.touch();
  }

  /** Not before the log is as large as the last checkpoint, so that a growing total costs no more than linear time. */
  private isCheckpointDue(): boolean {
    const { collection } = this;
    if (this.checkpoints !== "possible" || !collection?.checkpoint) return false;
    const least = collection.abort ? BYTES_BETWEEN_EXTERNAL_CHECKPOINTS : 1;
    return this.bytesSinceCheckpoint >= Math.max(least, this.value?.[0] ?? 0);
  }

  private checkpointSoon(): void {
    if (this.dropped || this.checkpoints !== "possible") return;
    this.checkpoints = "under way";
    this.calls!.call(() => this.checkpoint());
  }

  /** No other call is under way, so it covers exactly what has been logged. */
  private checkpoint(): Awaitable<void> {
    this.flush();
    this.bytesSinceCheckpoint = 0;
    const covered = this.notes.next;
    return andThen(this.collection!.checkpoint!(), (checkpoint) => {
      if (this.dropped) return;
      try {
        this.value = snapshot(checkpoint);
      } catch (thrown) {
        if (!(thrown instanceof NotSerializableError)) throw thrown;
        // The log alone can still rebuild it.
        this.checkpoints = "impossible";
        return;
      }
      this.checkpoints = "possible";
      this.notes.first = covered;
      this.notes.reopened = false;
      this.journal.guard(() => this.journal.store.owned.trim(this.id, covered));
      this.touch();
    });
  }

  seal(): Awaitable<void> {
    const collection = this.collection!;
    const wasPossible = this.checkpoints !== "impossible";
    if (this.defers) {
      this.flush();
      const late = [];
      for (const logged of this.logged()) if (logged[3] !== undefined) late.push(logged);
      return this.replay(late.sort((a, b) => b[3]! - a[3]! || b[4]! - a[4]!));
    }
    if (this.finishing || !collection.checkpoint || !(collection.abort ?? (wasPossible && this.join.retriable > 0)))
      return;
    return andThen(this.checkpoint(), () => {
      this.notes.finishing = collection.abort !== undefined && this.checkpoints === "possible";
      // Nothing but `finish` or `abort` may follow.
      this.checkpoints = "under way";
      return collection.abort && this.journal.committed();
    });
  }
}
