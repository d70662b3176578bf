import { revive, snapshot, type Snapshot } from "../../codec/codec.js";
import type { EntryRow } from "../sqlite/entry-log.js";
import { UNSAVED } from "./flow-notes.js";
import type { Journal } from "./journal.js";

const ROLES = [
  "flow",
  "join",
  "supply",
  "results",
  "failures",
  "backlog",
  "sent",
  "graph",
  "part",
  "retries",
  "memo",
  "instance",
] as const;
export type Role = (typeof ROLES)[number];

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
    readonly parent: Entry | undefined,
    readonly role: Role,
    readonly site: number,
    readonly index: number,
  ) {
    if (parent?.dropped) this.dropped = true;
    else if (parent) (parent.children ??= new Map()).set(keyOf(role, site, index), this);
  }

  /** `inStore` is false for a row that was packed away. */
  load(row: EntryRow, inStore: boolean): void {
    this.position = row.position;
    this.value = row.value;
    this.notes = this.notesOf(row) ?? this.notes;
    this.restored = true;
    this.inStore ||= inStore;
    this.ownsData = this.role !== "flow" && this.role !== "instance";
  }

  protected notesOf({ notes }: EntryRow): Notes | undefined {
    return notes ? (revive(notes) as Notes) : undefined;
  }

  protected snapshotOfNotes(notes: Partial<Notes>): Snapshot {
    return snapshot(notes);
  }

  row(): EntryRow {
    const { id, role, site, index, position, value } = this;
    const notes = this.notes ? this.snapshotOfNotes(this.notes) : null;
    return { id, parent: this.parent?.id ?? 0, role, site, index, position, value, notes };
  }

  find<Kind extends Entry>(role: Role, site = 0, index = 0): Kind | undefined {
    return this.children?.get(keyOf(role, site, index)) as Kind | undefined;
  }

  child<Kind extends Entry>(role: Role, site = 0, index = 0): Kind {
    return this.find<Kind>(role, site, index) ?? (this.journal.create(this, role, site, index) as Kind);
  }

  /** In order of index. */
  childrenIn<Kind extends Entry>(...roles: Role[]): Kind[] {
    const children = [...(this.children?.values() ?? [])].filter((child) => roles.includes(child.role));
    return children.sort((a, b) => a.index - b.index) as Kind[];
  }

  protected hasChildIn(role: Role): boolean {
    for (const child of this.children?.values() ?? []) if (child.role === role) return true;
    return false;
  }

  get hasChildren(): boolean {
    return this.children !== undefined && this.children.size > 0;
  }

  /** Has the next commit write this entry. */
  touch(): void {
    this.neededCommit = this.journal.openCommit;
    if (!this.dropped) this.journal.markChanged(this);
  }

  /** Called in the commit. */
  write(): void {
    this.journal.store.entries.write(this.row());
    this.inStore = true;
  }

  /** Called in the commit, once dropped. */
  erase(): void {
    if (this.inStore) this.journal.store.entries.delete(this.id);
    if (this.ownsData) this.journal.store.owned.deleteAll(this.id);
  }

  /** Deletes this entry and all beneath it. With `isPacked`, the data that they own stays, for when they are unpacked. */
  drop(isPacked = false): void {
    this.parent?.children?.delete(keyOf(this.role, this.site, this.index));
    if (!this.children) return this.onDrop(isPacked);
    for (const entry of this.subtree()) entry.onDrop(isPacked);
  }

  protected onDrop(isPacked: boolean): void {
    if (this.dropped) return;
    this.dropped = true;
    if (isPacked) this.ownsData = false;
    if (this.inStore || this.ownsData) this.journal.markChanged(this);
  }

  /** Drops the children below that site: all of them, unless an edit has put a step before an arrow that had begun. */
  protected dropChildren(before: number, isPacked: boolean): void {
    if (!this.children) return;
    for (const child of this.children.values()) if (child.site < before) child.drop(isPacked);
    if (this.children.size === 0) this.children = undefined;
  }

  /** This entry, and then all beneath it. */
  subtree(): Entry[] {
    const entries: Entry[] = [this];
    for (const { children } of entries) if (children) for (const child of children.values()) entries.push(child);
    return entries;
  }
}

/** A number is faster, and exact for 2^32 children of one entry at each of the first 2^17 sites. */
function keyOf(role: Role, site: number, index: number): number | string {
  if (site >= 2 ** 17) return `${role} ${site} ${index}`;
  return (site * ROLES.length + ROLES.indexOf(role)) * 2 ** 32 + index;
}
