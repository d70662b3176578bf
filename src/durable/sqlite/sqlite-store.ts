import type { EntryRow, FailureRow, JournalStore } from "../../engine/durable/store.js";
import type { Column, Database } from "./driver.js";
import { EntryLog, type Segment } from "./entry-log.js";
import { explain } from "./errors.js";
import { checksum } from "./format.js";
import { StateLog } from "./state-log.js";
import { removeWorkingFiles } from "./working-files.js";

/** Of handled failures, and again of unhandled ones, so that the first kind cannot crowd out what stopped the run. */
const MAX_STORED_FAILURES = 10_000;

/** Free pages are used again, so the file is cut back only now and then, and only by a good deal. */
const COMMITS_BETWEEN_UPKEEP = 64;
const SPARE_PAGES = 256;
/**
 * Syncing blocks that are overwritten costs half of syncing a file that grows, so a short run keeps its write-ahead
 * log short. A long one gains more from folding it into the file seldom.
 */
const WAL_PAGES = { atFirst: 128, later: 1000 };

/** The owner of the list that is the log of states. No entry has this id. */
const STATE_LOG = 0;

interface Lifecycle {
  onFirstCommit(): void;
  onClose(): void;
}

/** A journal in a SQLite file. A write transaction is always open, and `commit` begins the next. */
export class SqliteStore implements JournalStore {
  private readonly entries: EntryLog;
  private readonly states: StateLog;
  private commits = 0;
  /** The entries that have working files, and those of them that have gone since the last commit. */
  private readonly fileOwners: Set<number>;
  private orphans: number[];

  constructor(
    readonly path: string,
    private readonly db: Database,
    private readonly lifecycle: Lifecycle,
  ) {
    db.exec(`PRAGMA wal_autocheckpoint = ${WAL_PAGES.atFirst}`);
    this.fileOwners = new Set(db.column<number>("SELECT owner FROM files"));
    const log = db.prepare<Segment>("SELECT sequence, value FROM log ORDER BY sequence");
    this.entries = new EntryLog(log.iterate(), {
      append: ({ sequence, value }) =>
        this.run("INSERT INTO log VALUES (?, ?, ?)", sequence, value, checksum(sequence, value)),
      clear: () => this.run("DELETE FROM log"),
    });
    this.states = new StateLog(this.read(STATE_LOG, 0, Number.MAX_SAFE_INTEGER), {
      append: (sequence, segment) => this.append(STATE_LOG, sequence, segment),
      clear: () => this.deleteOwned(STATE_LOG),
      put: (site, key, value) =>
        this.run("REPLACE INTO states VALUES (?, ?, ?, ?)", site, key, value, checksum(site, key, value)),
    });
    this.orphans = [...this.fileOwners].filter((owner) => !this.entries.has(owner));
  }

  getMeta(name: string): Uint8Array | undefined {
    return this.values("SELECT value FROM meta WHERE name = ?", name)[0];
  }

  setMeta(name: string, value: Uint8Array): void {
    const sql =
      "INSERT INTO meta VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value, crc = excluded.crc";
    this.run(sql, name, value, checksum(name, value));
  }

  readEntries(): Iterable<EntryRow> {
    return this.entries.rows();
  }

  writeEntry(row: EntryRow): void {
    this.entries.write(row);
  }

  deleteEntry(id: number): void {
    this.entries.delete(id);
  }

  append(owner: number, sequence: number, value: Uint8Array): void {
    this.run("REPLACE INTO lists VALUES (?, ?, ?, ?)", owner, sequence, value, checksum(owner, sequence, value));
  }

  read(owner: number, sequence: number, count: number): Uint8Array[] {
    const sql = "SELECT value FROM lists WHERE owner = ? AND sequence >= ? AND sequence < ? ORDER BY sequence";
    return this.values(sql, owner, sequence, sequence + count);
  }

  trim(owner: number, sequence: number): void {
    this.run("DELETE FROM lists WHERE owner = ? AND sequence < ?", owner, sequence);
  }

  addKey(owner: number, key: string): boolean {
    return this.run("INSERT OR IGNORE INTO keys VALUES (?, ?, ?)", owner, key, checksum(owner, key)) > 0;
  }

  addWorkingFile(owner: number, path: string): void {
    this.fileOwners.add(owner);
    this.run("REPLACE INTO files VALUES (?, ?, ?)", owner, path, checksum(owner, path));
  }

  deleteOwned(owner: number): void {
    this.run("DELETE FROM lists WHERE owner = ?", owner);
    this.run("DELETE FROM keys WHERE owner = ?", owner);
    if (this.fileOwners.delete(owner)) this.orphans.push(owner);
  }

  getState(site: number, key: string): Uint8Array | undefined {
    return (
      this.states.get(site, key) ?? this.values("SELECT value FROM states WHERE site = ? AND key = ?", site, key)[0]
    );
  }

  setState(site: number, key: string, value: Uint8Array): void {
    this.states.set(site, key, value);
  }

  clearStates(): void {
    this.states.clear();
    this.run("DELETE FROM states");
  }

  addFailure({ node, code, message, attempts, input, stack, handled }: FailureRow): void {
    const kind = Number(handled);
    this.run("UPDATE failure_counts SET count = count + 1 WHERE handled = ?", kind);
    const sql = `INSERT INTO failures SELECT NULL, ?, ?, ?, ?, ?, ?, handled FROM failure_counts
      WHERE handled = ? AND count <= ${MAX_STORED_FAILURES}`;
    this.run(sql, node, code, message, attempts, input, stack, kind);
  }

  forgetUnhandledFailures(): void {
    this.run("DELETE FROM failures WHERE handled = 0");
    this.run("UPDATE failure_counts SET count = 0 WHERE handled = 0");
  }

  compact(): void {
    this.entries.compact();
    this.db.exec("PRAGMA incremental_vacuum");
  }

  commit(): void {
    this.entries.flush();
    this.states.flush();
    if (++this.commits % COMMITS_BETWEEN_UPKEEP === 0) this.keepUp();
    this.run("COMMIT");
    if (this.commits === 1) this.lifecycle.onFirstCommit();
    this.run("BEGIN IMMEDIATE");
    if (this.orphans.length === 0) return;
    // Only now, since until the commit a resumed run would have needed them.
    for (const owner of this.orphans.splice(0)) {
      removeWorkingFiles(this.db, owner);
      this.run("DELETE FROM files WHERE owner = ?", owner);
    }
  }

  private keepUp(): void {
    this.db.exec(`PRAGMA wal_autocheckpoint = ${WAL_PAGES.later}`);
    const [free] = this.db.column<number>("PRAGMA freelist_count");
    if (free > 2 * SPARE_PAGES) this.db.exec(`PRAGMA incremental_vacuum(${free - SPARE_PAGES})`);
  }

  close(): void {
    try {
      if (this.db.inTransaction) this.run("ROLLBACK");
      // Closing does the same, but not if a reader happens to be there.
      if (this.commits > 0) this.db.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    } catch {
      // Every commit is safe in the write-ahead log, which then stays beside the file.
    }
    this.lifecycle.onClose();
  }

  /** Returns how many rows changed. */
  private run(sql: string, ...parameters: Column[]): number {
    try {
      return this.db.prepare(sql).run(...parameters).changes;
    } catch (thrown) {
      throw explain(this.path, thrown);
    }
  }

  private values(sql: string, ...parameters: Column[]): Uint8Array[] {
    try {
      return this.db.column<Uint8Array>(sql, ...parameters);
    } catch (thrown) {
      throw explain(this.path, thrown);
    }
  }
}
