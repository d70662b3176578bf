/** The little of SQLite that is used here, the same on every version of Node. */
import { statSync } from "node:fs";
import { pathToFileURL } from "node:url";
import type { DatabaseSync, DatabaseSyncInstance } from "@photostructure/sqlite";
import { isNodeAtLeast } from "../../support/node-version.js";
import { ownFile, requireDependency } from "../../support/own-file.js";

type Sqlite = { DatabaseSync: typeof DatabaseSync };

/** A blob is read as a plain `Uint8Array`, not a `Buffer`. */
export type Column = number | string | Uint8Array | null;

export interface Statement<Row> {
  run(...parameters: Column[]): { changes: number; lastInsertRowid: number };
  get(...parameters: Column[]): Row | undefined;
  all(...parameters: Column[]): Row[];
  iterate(...parameters: Column[]): IterableIterator<Row>;
}

interface OpenOptions {
  readonly readOnly?: boolean;
  /** How long to wait for another connection's lock. */
  readonly timeoutMs?: number;
}

/** Extended result codes, from sqlite3.h. The low byte of each is its primary code. */
const RESULT_CODES = {
  BUSY: 5,
  CORRUPT: 11,
  FULL: 13,
  TOOBIG: 18,
  NOTADB: 26,
  IOERR_WRITE: 778,
  IOERR_SHMSIZE: 4874,
};

/** Whether SQLite threw one of these codes, or an extended form of one. */
export function hasSqliteCode(thrown: unknown, ...names: (keyof typeof RESULT_CODES)[]): boolean {
  const code = (thrown as { errcode?: number } | undefined)?.errcode ?? 0;
  return names.some((name) => RESULT_CODES[name] === code || RESULT_CODES[name] === (code & 0xff));
}

/** SQLite reports a quota or a limit on file size as a failed write. */
export function isDiskFull(thrown: unknown): boolean {
  const code = (thrown as NodeJS.ErrnoException | undefined)?.code;
  return code === "ENOSPC" || hasSqliteCode(thrown, "FULL", "IOERR_WRITE", "IOERR_SHMSIZE");
}

/** SQLite would take a file of one byte for an empty database, and would wait on a pipe. No database is under 512 bytes. */
export function cannotBeDatabase(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats !== undefined && (!stats.isFile() || (stats.size > 0 && stats.size < 512));
}

let sqlite: Sqlite | undefined;

export class Database {
  private readonly connection: DatabaseSyncInstance;
  private readonly statements = new Map<string, Statement<unknown>>();

  /** Opens a file that exists. SQLite gives the files that it makes beside one the same permissions. */
  constructor(file: string, { readOnly = false, timeoutMs = 5000 }: OpenOptions = {}) {
    const url = `${pathToFileURL(file).href}?mode=${readOnly ? "ro" : "rw"}`;
    this.connection = new (sqlite ??= loadSqlite()).DatabaseSync(url, { readOnly, timeout: timeoutMs });
  }

  get inTransaction(): boolean {
    return this.connection.isTransaction;
  }

  exec(sql: string): void {
    this.connection.exec(sql);
  }

  /** Each text is compiled once and kept until `close`, so values belong in parameters. Those are plain `?`s. */
  prepare<Row = Record<string, Column>>(sql: string): Statement<Row> {
    let statement = this.statements.get(sql);
    if (!statement) this.statements.set(sql, (statement = this.compile(sql)));
    return statement as Statement<Row>;
  }

  /** The first column of each row. */
  column<Value extends Column>(sql: string, ...parameters: Column[]): Value[] {
    const rows = this.prepare<Record<string, Value>>(sql).all(...parameters);
    return rows.map((row) => Object.values(row)[0]);
  }

  /** Releases the file's locks and descriptors at once. It may be called again. */
  close(): void {
    if (this.connection.isOpen) this.connection.close();
  }

  private compile(sql: string): Statement<unknown> {
    const compiled = this.connection.prepare(sql);
    const call = (method: keyof Statement<unknown>, parameters: Column[]): unknown => {
      if (!parameters.some(hasNul)) return compiled[method](...parameters);
      // The addon would cut such a string short, so it is bound as bytes.
      let index = 0;
      const casting = sql.replaceAll("?", () => (hasNul(parameters[index++]) ? "CAST(? AS TEXT)" : "?"));
      return this.prepare(casting)[method](...parameters.map((value) => (hasNul(value) ? Buffer.from(value) : value)));
    };
    return {
      run: (...parameters) => call("run", parameters),
      get: (...parameters) => call("get", parameters),
      all: (...parameters) => call("all", parameters),
      iterate: (...parameters) => call("iterate", parameters),
    } as Statement<unknown>;
  }
}

function hasNul(value: Column): value is string {
  return typeof value === "string" && value.includes("\0");
}

/**
 * `node:sqlite` is missing from Node 20, and prints a warning before 24.15. There the addon of @photostructure/sqlite,
 * which has the same interface, stands in. The build copies its binaries, which need only Node-API 8, to dist/sqlite.
 */
export function loadSqlite(): Sqlite {
  if (isNodeAtLeast(24, 15)) return process.getBuiltinModule("node:sqlite") as Sqlite;
  const folder = ownFile("sqlite");
  try {
    return requireDependency<(folder: string) => Sqlite>("node-gyp-build")(folder);
  } catch (cause) {
    throw new Error("SQLite does not load on this system. Use Node 24.15 or later, which has it built in", { cause });
  }
}
