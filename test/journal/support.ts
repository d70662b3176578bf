import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { DatabaseSyncInstance as Connection } from "@photostructure/sqlite";
import { onTestFinished } from "vitest";
import { loadSqlite } from "../../src/durable/sqlite/driver.js";
import { scratchFolder } from "../conformance/modes.js";

const sqlite = loadSqlite();
const Database = sqlite.DatabaseSync;
export const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));
export const fixture = (name: string) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
export const upTo = (length: number) => Array.from({ length }, (_, n) => n);
export const quiet = { onLog() {} };

/** A folder for one test, and the path of a journal in it. */
export function workspace() {
  const folder = scratchFolder();
  return { folder, journal: join(folder, "run.db"), file: (name: string) => join(folder, name) };
}

export type Files = Map<string, Buffer>;

/** A file may be renamed meanwhile, and then the folder is read again. */
export function filesIn(folder: string, wanted = (_name: string) => true): Files {
  try {
    const names = readdirSync(folder).filter(wanted).sort();
    return new Map(names.map((name) => [name, readFileSync(join(folder, name))]));
  } catch (error: any) {
    if (error.code !== "ENOENT" || error.syscall !== "open") throw error;
    return filesIn(folder, wanted);
  }
}

export const outputsIn = (folder: string) => filesIn(folder, (name) => !name.startsWith("run.db"));

export function restore(folder: string, files: Files) {
  rmSync(folder, { recursive: true });
  mkdirSync(folder);
  for (const [name, bytes] of files) writeFileSync(join(folder, name), bytes);
}

let onCommit: ((db: Connection) => void) | undefined;

// The build finds this class where it looks for SQLite's own.
sqlite.DatabaseSync = class extends Database {
  override prepare(sql: string) {
    const statement = super.prepare(sql);
    if (sql !== "COMMIT") return statement;
    return { run: () => [statement.run(), onCommit?.(this)][0] } as any;
  }
};

/** Calls `hear` straight after each commit of any journal, until the function that this returns is called. */
export function afterEachCommit(hear: (db: Connection) => void) {
  const stop = () => void (onCommit = undefined);
  onCommit = hear;
  onTestFinished(stop);
  return stop;
}

/** The first column of a query's first row. */
export const valueOf = (db: Connection, sql: string) => Object.values(db.prepare(sql).get())[0];

/** Runs SQL on a database, as another program would. */
export function execute(path: string, sql: string) {
  const db = new Database(path);
  db.exec(sql);
  db.close();
}

/** Does the job, and gives what a crash after each commit would have left in `folder`, with what `note` said then. */
export async function crashesOf<Result, Note>(folder: string, job: () => Promise<Result>, note?: () => Note) {
  const crashes: { files: Files; note: Note }[] = [];
  let journal: Buffer | undefined;
  const stop = afterEachCommit((db) => {
    // A commit to a cache leaves the journal as it was.
    if (!db.location()?.endsWith("cache.db")) journal = Buffer.from(db.serialize());
    if (journal) crashes.push({ files: outputsIn(folder).set("run.db", journal), note: note?.() as Note });
  });
  const [settled] = await Promise.allSettled([job()]);
  stop();
  if (crashes.length === 0) throw new Error("no commit was seen", { cause: settled });
  return { settled, crashes };
}
