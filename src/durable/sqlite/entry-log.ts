import { packPlain, unpackPlain, type Snapshot } from "../../codec/codec.js";
import type { Database } from "./driver.js";
import { checksum } from "./format.js";

/** One entry of the tree that mirrors a run's unfinished flows. */
export interface EntryRow {
  readonly id: number;
  /** 0 at the top. A parent's id is lower than its children's. */
  readonly parent: number;
  readonly role: string;
  readonly site: number;
  readonly index: number;
  readonly position: number;
  readonly value: Snapshot | null;
  readonly notes: Snapshot | null;
}

/** Stands for a value that is the same as in the entry's last change, which spares rewriting a large checkpoint. */
const UNCHANGED = true;

type Deletion = number;
type Update = [id: number, position: number, value: Snapshot | null | typeof UNCHANGED, notes: Snapshot | null];
type Creation = [...Update, parent: number, role: string, site: number, index: number];

/** What a change takes besides its value and notes, roughly. */
const OVERHEAD_BYTES = 24;
const SEGMENT_BYTES = 1024 * 1024;
/** The log is rewritten once it exceeds twice the live entries by this much, so rewriting costs a constant factor. */
const SLACK_BYTES = 128 * 1024;

/**
 * The entries of a run, as a log of changes with one segment to a commit. A row for each entry would cost a statement
 * for each step of each flow, which is more than the step's share of the sync.
 */
export class EntryLog {
  private readonly live = new Map<number, EntryRow>();
  private changes: (Deletion | Update | Creation)[] = [];
  private unwrittenBytes = 0;
  private liveBytes = 0;
  private loggedBytes = 0;
  private next = 0;

  constructor(private readonly db: Database) {
    const query = db.prepare<{ sequence: number; value: Uint8Array }>("SELECT * FROM log ORDER BY sequence");
    for (const { sequence, value } of query.iterate()) {
      for (const change of unpackPlain(value) as typeof this.changes) this.replay(change);
      this.loggedBytes += value.length;
      this.next = sequence + 1;
    }
    for (const row of this.live.values()) this.liveBytes += sizeOf(row);
  }

  private replay(change: Deletion | Update | Creation): void {
    if (typeof change === "number") return void this.live.delete(change);
    const [id, position, stored, notes] = change;
    const last = this.live.get(id)!;
    const value = stored === UNCHANGED ? last.value : stored;
    if (change.length === 4) return void this.live.set(id, { ...last, position, value, notes });
    const [, , , , parent, role, site, index] = change;
    this.live.set(id, { id, parent, role, site, index, position, value, notes });
  }

  has(id: number): boolean {
    return this.live.has(id);
  }

  /** In order of id. */
  rows(): EntryRow[] {
    return [...this.live.values()].sort((a, b) => a.id - b.id);
  }

  write(row: EntryRow): void {
    const { id, position, value, notes } = row;
    const last = this.live.get(id);
    const size = sizeOf(row);
    this.live.set(id, row);
    this.liveBytes += last ? size - sizeOf(last) : size;
    if (!last) this.log(creationOf(row), size);
    else if (value && value === last.value) this.log([id, position, UNCHANGED, notes], size - value[0]);
    else this.log([id, position, value, notes], size);
  }

  delete(id: number): void {
    this.liveBytes -= sizeOf(this.live.get(id)!);
    this.live.delete(id);
    this.log(id, 0);
  }

  /** Called just before a commit. */
  flush(): void {
    if (this.loggedBytes + this.unwrittenBytes > 2 * this.liveBytes + SLACK_BYTES) this.compact();
    else this.writeSegment();
  }

  clear(): void {
    this.live.clear();
    this.liveBytes = 0;
    this.compact();
  }

  /** Replaces the log with the entries that are live. */
  compact(): void {
    this.db.prepare("DELETE FROM log").run();
    this.changes = [];
    this.loggedBytes = this.unwrittenBytes = 0;
    for (const row of this.live.values()) this.log(creationOf(row), sizeOf(row));
    this.writeSegment();
  }

  private log(change: Deletion | Update | Creation, size: number): void {
    this.changes.push(change);
    if ((this.unwrittenBytes += size) >= SEGMENT_BYTES) this.writeSegment();
  }

  private writeSegment(): void {
    if (this.changes.length === 0) return;
    const [sequence, value] = [this.next++, packPlain(this.changes)];
    this.db.prepare("INSERT INTO log VALUES (?, ?, ?)").run(sequence, value, checksum(sequence, value));
    this.loggedBytes += this.unwrittenBytes;
    this.changes = [];
    this.unwrittenBytes = 0;
  }
}

function creationOf({ id, position, value, notes, parent, role, site, index }: EntryRow): Creation {
  return [id, position, value, notes, parent, role, site, index];
}

function sizeOf({ value, notes }: EntryRow): number {
  return OVERHEAD_BYTES + (value?.[0] ?? 0) + (notes?.[0] ?? 0);
}
