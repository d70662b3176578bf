import { decode, encode } from "../../codec/codec.js";
import type { Column, Database } from "./driver.js";
import { EntryLog } from "./entry-log.js";
import { FailureTable } from "./failure-table.js";
import { checksum } from "./format.js";
import { OwnedData } from "./owned-data.js";
import { StateTable } from "./state-table.js";

/** Free pages are used again, so the file is cut back only now and then, and only by a good deal. */
const COMMITS_BETWEEN_MAINTENANCE = 64;
const SPARE_PAGES = 256;
/**
 * Syncing blocks that are overwritten costs half of syncing a file that grows, so a short run keeps its write-ahead
 * log short. A long one gains more from folding it into the file seldom.
 */
const WAL_PAGES = { atFirst: 128, later: 1000 };

interface Hooks {
  onFirstCommit(): void;
  /** Throws if a resumed run would not find what has just been committed. */
  checkLog(): void;
  onClose(): void;
}

/**
 * A journal's SQLite file. A write transaction is always open, and `commit` begins the next: reads see all writes so
 * far, and those become durable all or none. Any method may throw what SQLite throws.
 */
export class Store {
  readonly entries: EntryLog;
  readonly owned: OwnedData;
  readonly states: StateTable;
  readonly failures: FailureTable;
  private commits = 0;

  constructor(
    /** As the user gave it. */
    readonly path: string,
    readonly db: Database,
    private readonly hooks: Hooks,
  ) {
    db.exec(`PRAGMA wal_autocheckpoint = ${WAL_PAGES.atFirst}`);
    this.entries = new EntryLog(db);
    this.owned = new OwnedData(db);
    this.states = new StateTable(db, this.owned);
    this.failures = new FailureTable(db);
  }

  getMetaBytes(name: string): Uint8Array | undefined {
    return this.db.column<Uint8Array>("SELECT value FROM meta WHERE name = ?", name)[0];
  }

  getMeta<Value>(name: string): Value | undefined {
    const bytes = this.getMetaBytes(name);
    return bytes && (decode(bytes) as Value);
  }

  setMetaBytes(name: string, value: Uint8Array): void {
    const sql =
      "INSERT INTO meta VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value, crc = excluded.crc";
    this.run(sql, name, value, checksum(name, value));
  }

  setMeta(name: string, value: unknown): void {
    this.setMetaBytes(name, encode(value));
  }

  deleteMeta(name: string): void {
    this.run("DELETE FROM meta WHERE name = ?", name);
  }

  /** Gives back all the space that it can, at the next commit. */
  compact(): void {
    this.entries.compact();
    this.db.exec("PRAGMA incremental_vacuum");
  }

  commit(): void {
    this.entries.flush();
    this.states.flush();
    if (++this.commits % COMMITS_BETWEEN_MAINTENANCE === 0) this.maintain();
    this.run("COMMIT");
    this.hooks.checkLog();
    if (this.commits === 1) this.hooks.onFirstCommit();
    this.run("BEGIN IMMEDIATE");
    // Only now, since until the commit a resumed run would have needed them.
    this.owned.removeOrphanedFiles();
  }

  private maintain(): void {
    this.db.exec(`PRAGMA wal_autocheckpoint = ${WAL_PAGES.later}`);
    const [free] = this.db.column<number>("PRAGMA freelist_count");
    if (free > 2 * SPARE_PAGES) this.db.exec(`PRAGMA incremental_vacuum(${free - SPARE_PAGES})`);
  }

  /** Discards what has not been committed, and gives up the lock. */
  close(): void {
    try {
      if (this.db.inTransaction) this.run("ROLLBACK");
      // Closing does the same, but not if a reader happens to be there.
      if (this.commits > 0) this.db.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    } catch {
      // Every commit is safe in the write-ahead log, which then stays beside the file.
    }
    this.hooks.onClose();
  }

  private run(sql: string, ...parameters: Column[]): void {
    this.db.prepare(sql).run(...parameters);
  }
}
