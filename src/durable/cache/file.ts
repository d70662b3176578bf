/** A cache file, as docs/cache.md describes it. */
import { chmodSync, mkdirSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import { crc32 } from "node:zlib";
import { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";
import { cannotBeDatabase, Database, hasSqliteCode, isDiskFull } from "../sqlite/driver.js";
import { createPrivately } from "../sqlite/lock.js";

/** "MilC" in ASCII. */
const APPLICATION_ID = 0x4d696c43;
const FORMAT_VERSION = 1;
/** Outlasts another process's pruning. */
const LOCK_TIMEOUT_MS = 60_000;

/** Blocks never share an id, even after pruning, so that a process can ask for those that are new to it. */
const SCHEMA = `
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${FORMAT_VERSION};
  CREATE TABLE versions (
    id INTEGER PRIMARY KEY, kind TEXT, name TEXT, version TEXT, params TEXT, parts TEXT, address TEXT, used INT,
    entries INT DEFAULT 0, bytes INT DEFAULT 0, indexed INT DEFAULT 0
  );
  CREATE TABLE blocks (id INTEGER PRIMARY KEY AUTOINCREMENT, version INT, time INT, entries INT, crc INT, data BLOB);
  CREATE INDEX blocks_by_version ON blocks (version);
  CREATE TABLE pages (version INT, low INT, high INT, crc INT, data BLOB, PRIMARY KEY (version, low));
`;

export class CacheFile {
  readonly db: Database;

  /** Makes the file if need be, and returns the one name that all paths to it share. */
  static locate(path: string): string {
    try {
      mkdirSync(dirname(path), { recursive: true });
      createPrivately(path);
      return realpathSync(path);
    } catch (thrown) {
      throw explain(path, thrown);
    }
  }

  constructor(readonly path: string) {
    let db;
    try {
      if (cannotBeDatabase(path)) throw notACache(path);
      this.db = db = new Database(path, { timeoutMs: LOCK_TIMEOUT_MS });
      if (this.isBlank()) this.create();
      // A commit then survives the death of the process, without waiting for the disk.
      db.exec("PRAGMA synchronous = NORMAL");
    } catch (thrown) {
      db?.close();
      throw explain(path, thrown);
    }
  }

  /** Runs `write` in one transaction. With `isSynced` it survives a power cut too. */
  transaction<Result>(write: () => Result, isSynced = false): Result {
    const { db } = this;
    try {
      if (isSynced) db.exec("PRAGMA synchronous = FULL");
      db.prepare("BEGIN IMMEDIATE").run();
      const result = write();
      db.prepare("COMMIT").run();
      return result;
    } finally {
      if (db.inTransaction) db.exec("ROLLBACK");
      if (isSynced) db.exec("PRAGMA synchronous = NORMAL");
    }
  }

  /** Throws unless a row's checksum is right. */
  verify(crc: number, data: unknown, ...columns: number[]): void {
    if (data instanceof Uint8Array && crc === checksum(data, ...columns)) return;
    throw damaged(this.path, "a checksum fails");
  }

  /** Throws if it is neither blank nor a cache that this release can read. */
  private isBlank(): boolean {
    const sql = `SELECT application_id AS id, user_version AS format, (SELECT count(*) FROM sqlite_schema) AS tables
      FROM pragma_application_id, pragma_user_version`;
    const { id, format, tables } = this.db.prepare<Record<string, number>>(sql).get()!;
    if (id === 0 && format === 0 && tables === 0) return true;
    if (id !== APPLICATION_ID) throw notACache(this.path);
    if (format === FORMAT_VERSION) return false;
    if (format < 1) throw damaged(this.path, "it has no format version");
    const message = `${this.path} has format ${format}, and this release reads up to ${FORMAT_VERSION}. Upgrade Millrace`;
    throw new FlowError("CACHE_FAILED", message);
  }

  private create(): void {
    // An empty file that was there already, such as one from mktemp, may be open to others.
    chmodSync(this.path, 0o600);
    for (const deadline = Date.now() + LOCK_TIMEOUT_MS; ;) {
      try {
        this.db.exec("PRAGMA synchronous = OFF; PRAGMA page_size = 8192; PRAGMA journal_mode = WAL");
        break;
      } catch (thrown) {
        // SQLite does not wait here for another process that is making the same file.
        if (!hasSqliteCode(thrown, "BUSY") || Date.now() > deadline) throw thrown;
      }
    }
    this.transaction(() => this.isBlank() && this.db.exec(SCHEMA));
  }
}

/** SQLite checks its own structure, but not what rows hold. */
export function checksum(data: Uint8Array, ...columns: number[]): number {
  return crc32(data, crc32(columns.join()));
}

/** Turns what SQLite or the file system threw into an error that says what to do. */
export function explain(path: string, cause: unknown): FlowError {
  if (cause instanceof FlowError) return cause;
  if (hasSqliteCode(cause, "NOTADB")) return notACache(path);
  if (hasSqliteCode(cause, "CORRUPT") || /^no such (?:table|column)/.test(messageOf(cause))) {
    return damaged(path, messageOf(cause), cause);
  }
  const message = isDiskFull(cause)
    ? `${path} could not be written (${messageOf(cause)}). What it held is intact: free some space, and run again`
    : `${path} could not be used as a cache: ${messageOf(cause)}`;
  return new FlowError("CACHE_FAILED", message, { cause });
}

function damaged(path: string, detail: string, cause?: unknown): FlowError {
  const message = `the cache ${path} is damaged (${detail}). Restore it from a copy, or delete it and pay for its results again`;
  return new FlowError("CACHE_FAILED", message, { cause });
}

function notACache(path: string): FlowError {
  return new FlowError("CACHE_FAILED", `${path} is not a Millrace cache. It was left as it is; name another file`);
}
