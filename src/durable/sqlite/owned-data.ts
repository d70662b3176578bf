import { rmSync } from "node:fs";
import type { Database } from "./driver.js";
import { checksum } from "./format.js";

/** A journal deletes no file whose name ends otherwise, whatever its rows say. */
export const WORKING_FILE_SUFFIX = ".partial";
/** The owner of working files that no resume can need. No entry has this id. */
const NOBODY = 0;

/** What an entry keeps on disk under its id: a list, a set of keys, a priority queue and working files. */
export class OwnedData {
  private readonly fileOwners: Set<number>;
  private hasOrphans: boolean;

  constructor(private readonly db: Database) {
    this.fileOwners = new Set(db.column<number>("SELECT DISTINCT owner FROM files"));
    this.hasOrphans = this.fileOwners.delete(NOBODY);
  }

  append(owner: number, sequence: number, value: Uint8Array): void {
    this.db
      .prepare("REPLACE INTO lists VALUES (?, ?, ?, ?)")
      .run(owner, sequence, value, checksum(owner, sequence, value));
  }

  /** The values of a list from `sequence` up to `sequence + count`, in order. */
  read(owner: number, sequence: number, count: number): Uint8Array[] {
    const sql = "SELECT value FROM lists WHERE owner = ? AND sequence >= ? AND sequence < ? ORDER BY sequence";
    return this.db.column<Uint8Array>(sql, owner, sequence, sequence + count);
  }

  /** Deletes the values before `sequence`. */
  trim(owner: number, sequence: number): void {
    this.db.prepare("DELETE FROM lists WHERE owner = ? AND sequence < ?").run(owner, sequence);
  }

  hasKey(owner: number, key: string): boolean {
    return this.db.prepare("SELECT 1 FROM keys WHERE owner = ? AND key = ?").get(owner, key) !== undefined;
  }

  /** Returns whether the key is new. */
  addKey(owner: number, key: string): boolean {
    return (
      this.db.prepare("INSERT OR IGNORE INTO keys VALUES (?, ?, ?)").run(owner, key, checksum(owner, key)).changes > 0
    );
  }

  enqueue(owner: number, priority: number, sequence: number, value: Uint8Array): void {
    const sql = "INSERT INTO queues VALUES (?, ?, ?, ?, ?)";
    this.db.prepare(sql).run(owner, -priority, sequence, value, checksum(owner, -priority, sequence, value));
  }

  /** Takes the oldest value of the highest priority. */
  dequeue(owner: number): Uint8Array {
    const first = "SELECT owner, rank, sequence FROM queues WHERE owner = ? ORDER BY rank, sequence LIMIT 1";
    return this.db.column<Uint8Array>(
      `DELETE FROM queues WHERE (owner, rank, sequence) = (${first}) RETURNING value`,
      owner,
    )[0];
  }

  /** A file to delete once the owner's deletion is committed, or the journal is discarded. */
  addWorkingFile(owner: number, path: string): void {
    this.fileOwners.add(owner);
    this.db.prepare("REPLACE INTO files VALUES (?, ?, ?)").run(owner, path, checksum(owner, path));
  }

  hasWorkingFiles(owner: number): boolean {
    return this.fileOwners.has(owner);
  }

  deleteAll(owner: number): void {
    for (const table of ["lists", "keys", "queues"]) this.db.prepare(`DELETE FROM ${table} WHERE owner = ?`).run(owner);
    this.releaseFiles(owner);
  }

  releaseFiles(owner: number): void {
    if (!this.fileOwners.delete(owner)) return;
    for (const path of workingFiles(this.db, owner)) this.addWorkingFile(NOBODY, path);
    this.fileOwners.delete(NOBODY);
    this.db.prepare("DELETE FROM files WHERE owner = ?").run(owner);
    this.hasOrphans = true;
  }

  /** In format 1 a file was released by the mere absence of its owner. */
  releaseFilesUnless(isAlive: (owner: number) => boolean): void {
    for (const owner of this.fileOwners) if (!isAlive(owner)) this.releaseFiles(owner);
  }

  /** Their rows go in the next commit, so a kill leaks nothing. */
  removeOrphanedFiles(): void {
    if (!this.hasOrphans) return;
    this.hasOrphans = false;
    removeWorkingFiles(this.db, NOBODY);
    this.db.prepare("DELETE FROM files WHERE owner = ?").run(NOBODY);
  }
}

function workingFiles(db: Database, of: number | "all"): string[] {
  const query = db.prepare<{ owner: number; path: string; crc: number }>(
    `SELECT * FROM files ${of === "all" ? "" : "WHERE owner = ?"}`,
  );
  return (of === "all" ? query.all() : query.all(of))
    .filter(({ owner, path, crc }) => crc === checksum(owner, path) && path.endsWith(WORKING_FILE_SUFFIX))
    .map(({ path }) => path);
}

export function removeWorkingFiles(db: Database, of: number | "all"): void {
  for (const path of workingFiles(db, of)) {
    try {
      rmSync(path, { force: true });
    } catch {
      // Litter that cannot be removed is no reason to stop a run.
    }
  }
}
