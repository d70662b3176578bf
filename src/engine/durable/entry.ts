import { revive, snapshot, type Snapshot } from "../../codec/codec.js";
import type { Journal } from "./journal.js";
import type { EntryRow } from "./store.js";

const ROLES = ["flow", "join", "supply", "results", "failures", "backlog", "sent", "graph"] as const;
export type Role = (typeof ROLES)[number];

/** The position of an entry that has none: its flow starts from the beginning, on the input that its parent gives it. */
export const UNSAVED = -1;

/**
 * One row of a journal. Entries form a tree that mirrors the flows in flight, and a resumed run finds each one by the
 * same path as the run that made it: role, site and index below its parent.
 */
export class Entry<Notes extends object = object> {
  position = UNSAVED;
  value: Snapshot | null = null;
  notes: Partial<Notes> | undefined = undefined;
  /** Whether it came from the store, and not from this process. */
  restored = false;
  dropped = false;
  /** The last commit that was asked to write or erase it. */
  changedIn = 0;
  /** The commit that must be on disk before this entry's flow may cause an effect. */
  protected neededCommit = 0;
  protected ownsData = false;
  private children: Map<number | string, Entry> | undefined = undefined;
  private inStore = false;

  constructor(
    protected readonly journal: Journal,
    readonly id: number,
    private readonly parent: Entry | undefined,
    readonly role: Role,
    readonly site: number,
    readonly index: number,
  ) {
    if (parent?.dropped) this.dropped = true;
    else if (parent) (parent.children ??= new Map()).set(keyOf(role, site, index), this);
  }

  load({ position, value, notes }: EntryRow): void {
    this.position = position;
    this.value = value;
    this.notes = notes ? (revive(notes) as Notes) : undefined;
    this.restored = this.inStore = true;
    this.ownsData = this.role !== "flow";
  }

  protected find<Kind extends Entry>(role: Role, site: number, index = 0): Kind | undefined {
    return this.children?.get(keyOf(role, site, index)) as Kind | undefined;
  }

  protected child<Kind extends Entry>(role: Role, site: number, index = 0): Kind {
    return this.find<Kind>(role, site, index) ?? (this.journal.create(this, role, site, index) as Kind);
  }

  /** In order of index. */
  protected childrenIn<Kind extends Entry>(role: Role): Kind[] {
    const children = [...(this.children?.values() ?? [])].filter((child) => child.role === role);
    return children.sort((a, b) => a.index - b.index) as Kind[];
  }

  /** Has the next commit write this entry. */
  touch(): void {
    this.neededCommit = this.journal.openCommit;
    if (!this.dropped) this.journal.markChanged(this);
  }

  /** Called in the commit. */
  write(): void {
    const { id, role, site, index, position, value } = this;
    const notes = this.notes ? this.snapshotOfNotes(this.notes) : null;
    this.journal.store.writeEntry({ id, parent: this.parent?.id ?? 0, role, site, index, position, value, notes });
    this.inStore = true;
  }

  protected snapshotOfNotes(notes: Partial<Notes>): Snapshot {
    return snapshot(notes);
  }

  /** Called in the commit, once dropped. */
  erase(): void {
    if (this.inStore) this.journal.store.deleteEntry(this.id);
    if (this.ownsData) this.journal.store.deleteOwned(this.id);
  }

  /** Deletes this entry and all beneath it. */
  drop(): void {
    this.parent?.children?.delete(keyOf(this.role, this.site, this.index));
    this.dropAll(this.subtree());
  }

  protected dropChildren(): void {
    if (!this.children) return;
    this.dropAll(this.subtree().slice(1));
    this.children = undefined;
  }

  private dropAll(entries: Entry[]): void {
    for (const entry of entries) {
      entry.dropped = true;
      this.journal.markChanged(entry);
    }
  }

  /** This entry, and then all beneath it. */
  protected subtree(): Entry[] {
    const entries: Entry[] = [this];
    for (const { children } of entries) if (children) for (const child of children.values()) entries.push(child);
    return entries;
  }
}

/** A number is faster, and exact for 2^32 children of one entry at each of the first 2^18 sites. */
function keyOf(role: Role, site: number, index: number): number | string {
  if (site >= 2 ** 18) return `${role} ${site} ${index}`;
  return (site * ROLES.length + ROLES.indexOf(role)) * 2 ** 32 + index;
}
