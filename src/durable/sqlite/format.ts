/** The layout of a journal file, as docs/journal-format.md describes it. */
import { closeSync, existsSync, openSync, readSync } from "node:fs";
import { crc32 } from "node:zlib";
import { decode } from "../../codec/codec.js";
import { FlowError } from "../../errors/flow-error.js";
import { cannotBeDatabase, Database, hasSqliteCode, type Column } from "./driver.js";
import { damaged, notAJournal } from "./errors.js";

/** "Mill" in ASCII. */
const APPLICATION_ID = 0x4d696c6c;
const APPLICATION_ID_OFFSET = 68;
const FORMAT_VERSION = 2;

/** The text of each table is part of the format: `verify` compares it. */
const FORMAT_1 = `
  PRAGMA application_id = ${APPLICATION_ID};
  CREATE TABLE meta (name TEXT PRIMARY KEY, value BLOB, crc INT);
  CREATE TABLE log (sequence INTEGER PRIMARY KEY, value BLOB, crc INT);
  CREATE TABLE lists (owner INT, sequence INT, value BLOB, crc INT, PRIMARY KEY (owner, sequence));
  CREATE TABLE keys (owner INT, key TEXT, crc INT, PRIMARY KEY (owner, key)) WITHOUT ROWID;
  CREATE TABLE states (site INT, key TEXT, value BLOB, crc INT, PRIMARY KEY (site, key)) WITHOUT ROWID;
  CREATE TABLE files (owner INT, path TEXT, crc INT, PRIMARY KEY (owner, path)) WITHOUT ROWID;
  CREATE TABLE failures (
    id INTEGER PRIMARY KEY, node TEXT, code TEXT, message TEXT, attempts INT, input TEXT, stack TEXT, handled INT
  );
  CREATE TABLE failure_counts (handled INTEGER PRIMARY KEY, count INT);
  INSERT INTO failure_counts VALUES (0, 0), (1, 0);
`;

/** What format 2 adds. */
export const UPGRADE = `
  PRAGMA user_version = ${FORMAT_VERSION};
  CREATE TABLE queues (owner INT, rank REAL, sequence INT, value BLOB, crc INT, PRIMARY KEY (owner, rank, sequence)) WITHOUT ROWID;
`;

/** With IN, SQLite would build a temporary table for every row that is written. */
export const HAS_ENDED = "(state = 'done' OR state = 'failed' OR state = 'cancelled')";

/** Only a service's journal has these. */
export const SERVICE_TABLES = `
  CREATE TABLE flows (
    serial INTEGER PRIMARY KEY, id TEXT UNIQUE, state TEXT, since REAL, due REAL, version INT, waits TEXT,
    input BLOB, value BLOB, crc INT
  );
  CREATE INDEX flows_by_state ON flows (state);
  CREATE INDEX flows_by_due ON flows (due) WHERE due IS NOT NULL;
  CREATE INDEX flows_by_end ON flows (since) WHERE ${HAS_ENDED};
  CREATE TABLE signals (flow INT, sequence INT, name TEXT, at INT, value BLOB, crc INT, PRIMARY KEY (flow, sequence)) WITHOUT ROWID;
`;

export const SCHEMA = FORMAT_1 + UPGRADE;

export function formatOf(db: Database): number {
  return db.column<number>("PRAGMA user_version")[0];
}

/** SQLite checks its own structure but not what rows hold, so each row that a resume relies on has a checksum. */
export function checksum(...columns: Column[]): number {
  let sum = 0;
  for (const column of columns) {
    if (typeof column === "number") sum = (Math.imul(sum, 0x01000193) + column + 1) >>> 0;
    else if (column?.length) sum = crc32(column, sum);
  }
  return sum | 0;
}

/**
 * Opens a file so that closing it changes nothing. Only a read-only connection leaves a crashed run's write-ahead log
 * alone, and only a writable one removes the log that it had to make for itself.
 */
export function connectToRead(file: string): Database {
  return new Database(file, { readOnly: existsSync(`${file}-wal`) || existsSync(`${file}-journal`) });
}

export function checkPath(path: string): void {
  // SQLite's driver trims a name, and so would open another file.
  if (path !== path.trimEnd()) throw new FlowError("INVALID_OPTION", "a journal's name cannot end in white space");
  if (cannotBeDatabase(path)) throw notAJournal(path);
}

/** Whether the database is a journal, and not blank, as a kill before the first commit leaves one. Else it throws. */
export function holdsRun(path: string, db: Database): boolean {
  const [id, version] = ["application_id", "user_version"].map((name) => db.column<number>(`PRAGMA ${name}`)[0]);
  if (id === 0 && version === 0 && db.column<number>("PRAGMA page_count")[0] <= 1) return false;
  if (id !== APPLICATION_ID) throw notAJournal(path);
  if (version >= 1 && version <= FORMAT_VERSION) return true;
  if (version < 1) throw damaged(path, "it has no format version");
  const message = `${path} has format ${version}, and this release reads up to ${FORMAT_VERSION}. Upgrade Millrace`;
  throw new FlowError("JOURNAL_INVALID", message);
}

/** Whether a file is marked as a journal, however damaged or new. Only for the holder of its lock. */
export function isMarkedAsJournal(file: string): boolean {
  const db = connectToRead(file);
  try {
    return db.column("PRAGMA application_id")[0] === APPLICATION_ID;
  } catch (thrown) {
    if (!hasSqliteCode(thrown, "CORRUPT", "NOTADB")) throw thrown;
  } finally {
    db.close();
  }
  const header = Buffer.alloc(APPLICATION_ID_OFFSET + 4);
  const descriptor = openSync(file, "r");
  readSync(descriptor, header);
  closeSync(descriptor);
  return header.toString("latin1", 0, 6) === "SQLite" && header.readInt32BE(APPLICATION_ID_OFFSET) === APPLICATION_ID;
}

/**
 * Reads the whole journal, so that damage is found before anything runs on it. A service must restart quickly however
 * many flows it holds, so those are checked as they are read.
 */
export function verify(path: string, db: Database): void {
  const tables = db.column<string>("SELECT sql || ';' FROM sqlite_schema WHERE sql IS NOT NULL");
  const isFormat1 = formatOf(db) === 1;
  const isService = tables.some((sql) => sql.startsWith("CREATE TABLE flows"));
  const schema = isFormat1 ? FORMAT_1 : isService ? SCHEMA + SERVICE_TABLES : SCHEMA;
  if (tables.length !== schema.split("CREATE").length - 1 || !tables.every((sql) => schema.includes(sql))) {
    throw damaged(path, "its tables are not those of its format");
  }
  const verdict = isService ? "ok" : db.column<string>("PRAGMA integrity_check(1)")[0];
  if (verdict !== "ok") throw damaged(path, verdict.split("\n").at(-1)!);
  const ofRun = isService ? [] : ["lists", "keys", "states", ...(isFormat1 ? [] : ["queues"])];
  for (const table of ["meta", "log", "files", ...ofRun]) {
    for (const { crc, ...row } of db.prepare(`SELECT * FROM ${table}`).iterate()) {
      if (crc !== checksum(...Object.values(row))) throw damaged(path, `a row of its ${table} fails its checksum`);
    }
  }
}

/** Reads a meta value without a `Store`, and checks it. */
export function readMeta<Value>(path: string, db: Database, name: string): Value | undefined {
  const row = db.prepare<{ value: Uint8Array; crc: number }>("SELECT * FROM meta WHERE name = ?").get(name);
  if (row && row.crc !== checksum(name, row.value)) throw damaged(path, "its header fails its checksum");
  return row && (decode(row.value) as Value);
}
