import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type Sqlite from "better-sqlite3";
import { onTestFinished } from "vitest";
import { scratchFolder } from "../conformance/modes.js";

export const Database = createRequire(import.meta.url)("better-sqlite3") as typeof Sqlite;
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

const statements = Object.getPrototypeOf(new Database(":memory:").prepare("SELECT 1"));
const { run } = statements;

/** Calls `hear` straight after each commit of any journal, until the function that this returns is called. */
export function afterEachCommit(hear: (db: Sqlite.Database) => void) {
  const stop = () => void (statements.run = run);
  statements.run = function (this: Sqlite.Statement, ...parameters: unknown[]) {
    const info = run.apply(this, parameters);
    if (this.source === "COMMIT") hear(this.database);
    return info;
  };
  onTestFinished(stop);
  return stop;
}

/** Does the job, and gives what a crash after each commit would have left in `folder`, with what `note` said then. */
export async function crashesOf<Result, Note>(folder: string, job: () => Promise<Result>, note?: () => Note) {
  const crashes: { files: Files; note: Note }[] = [];
  const stop = afterEachCommit((db) =>
    crashes.push({ files: outputsIn(folder).set("run.db", db.serialize()), note: note?.() as Note }),
  );
  const [settled] = await Promise.allSettled([job()]);
  stop();
  if (crashes.length === 0) throw new Error("no commit was seen", { cause: settled });
  return { settled, crashes };
}
