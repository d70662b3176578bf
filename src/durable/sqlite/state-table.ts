import { packPlain, unpackPlain } from "../../codec/codec.js";
import type { Database } from "./driver.js";
import { checksum } from "./format.js";
import type { OwnedData } from "./owned-data.js";

/** A value of `null` deletes the key. */
type Change = [table: number, key: string, value: Uint8Array | null];

/** What a change takes besides its key and value, roughly. */
const OVERHEAD_BYTES = 8;
/** The log is folded into the table at this size, which also bounds the states in memory. */
const MAX_LOGGED_BYTES = 256 * 1024;
/** The owner of the list that is the log. No entry has this id. */
const LOG = 0;
const PAGE_ROWS = 1024;

/**
 * Values by table and key. The latest are a log with one segment to a commit: put in their place one by one, scattered
 * keys would each cost a page of the write-ahead log. Many at once, and in order, they share pages.
 */
export class StateTable {
  private readonly latest = new Map<string, Change>();
  private readonly unwritten = new Map<string, Change>();
  private loggedBytes = 0;
  private next = 0;

  constructor(
    private readonly db: Database,
    private readonly lists: OwnedData,
  ) {
    for (const segment of lists.read(LOG, 0, Number.MAX_SAFE_INTEGER)) {
      for (const change of unpackPlain(segment) as Change[]) this.latest.set(nameOf(change[0], change[1]), change);
      this.loggedBytes += segment.length;
      this.next++;
    }
  }

  get(table: number, key: string): Uint8Array | undefined {
    const sql = "SELECT value FROM states WHERE site = ? AND key = ?";
    const change = this.latest.get(nameOf(table, key));
    return change ? (change[2] ?? undefined) : this.db.column<Uint8Array>(sql, table, key)[0];
  }

  set(...change: Change): void {
    const name = nameOf(change[0], change[1]);
    this.latest.set(name, change);
    this.unwritten.set(name, change);
  }

  /** A page at a time, so that the caller may write meanwhile. */
  *values(table: number): Generator<Uint8Array> {
    this.fold();
    const sql = `SELECT key, value FROM states WHERE site = ? AND key > ? ORDER BY key LIMIT ${PAGE_ROWS}`;
    const query = this.db.prepare<{ key: string; value: Uint8Array }>(sql);
    for (let page = query.all(table, ""); page.length > 0; page = query.all(table, page.at(-1)!.key)) {
      for (const { value } of page) yield value;
    }
  }

  /** Called just before a commit. */
  flush(): void {
    if (this.unwritten.size === 0) return;
    const changes = [...this.unwritten.values()];
    this.unwritten.clear();
    for (const [, key, value] of changes) this.loggedBytes += OVERHEAD_BYTES + key.length + (value?.length ?? 0);
    if (this.loggedBytes <= MAX_LOGGED_BYTES) this.lists.append(LOG, this.next++, packPlain(changes));
    else this.fold();
  }

  /** Deletes every table but one. */
  clearExcept(table: number): void {
    for (const [name, [owner]] of this.latest) if (owner !== table) this.latest.delete(name);
    this.fold();
    this.db.prepare("DELETE FROM states WHERE site != ?").run(table);
  }

  private fold(): void {
    const put = this.db.prepare("REPLACE INTO states VALUES (?, ?, ?, ?)");
    const remove = this.db.prepare("DELETE FROM states WHERE site = ? AND key = ?");
    for (const name of [...this.latest.keys()].sort()) {
      const [table, key, value] = this.latest.get(name)!;
      if (value) put.run(table, key, value, checksum(table, key, value));
      else remove.run(table, key);
    }
    this.lists.trim(LOG, this.next);
    this.latest.clear();
    this.unwritten.clear();
    this.loggedBytes = this.next = 0;
  }
}

function nameOf(table: number, key: string): string {
  return `${table} ${key}`;
}
