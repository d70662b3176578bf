import { chmodSync, existsSync, mkdirSync, realpathSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { FlowError } from "../../errors/flow-error.js";
import { Database } from "./driver.js";
import { explain, logDeleted } from "./errors.js";
import {
  checkPath,
  connectToRead,
  formatOf,
  holdsRun,
  isMarkedAsJournal,
  readMeta,
  SCHEMA,
  UPGRADE,
  verify,
} from "./format.js";
import { createPrivately, inodeOf, WriterLock } from "./lock.js";
import { removeWorkingFiles } from "./owned-data.js";
import { Store } from "./store.js";

/** Beyond this the system's own cache serves, so memory does not grow with the keys. */
const CACHE_KIB = 4096;

/**
 * Under WAL the default is `synchronous = NORMAL`, with which a power cut loses commits. `secure_delete` blanks deleted
 * rows in pages that are written anyway; free pages are cut off when the run ends.
 */
const SETTINGS = `
  PRAGMA synchronous = FULL;
  PRAGMA fullfsync = ON;
  PRAGMA journal_mode = WAL;
  PRAGMA secure_delete = FAST;
  PRAGMA cache_size = -${CACHE_KIB};
  PRAGMA journal_size_limit = ${8 * 1024 * 1024};
`;

/** Whether to discard the run that a journal holds: `fresh` in any case, and `again` if it has finished. */
export type Restart = "fresh" | "again" | undefined;

/** Locks a journal, making it if need be. Unless it restarts, nothing that was there changes before the first commit. */
export function openStore(path: string, restart: Restart): Store {
  /** Undone last first. */
  const cleanups: (() => unknown)[] = [];
  const cleanUp = (): void => cleanups.reverse().forEach((cleanup) => cleanup());
  try {
    checkPath(path);
    const file = locate(path);
    const lock = WriterLock.take(file);
    if (!lock) throw new FlowError("JOURNAL_LOCKED", `${path} is in use by another run. Wait for it, or stop it`);
    cleanups.push(() => lock.release());
    if (restart && existsSync(file) && isMarkedAsJournal(file)) discardIfDue(path, file, restart);
    createPrivately(file);

    // While this is open, closing the writer does not fold a crashed run's log into the file.
    const reader = connectToRead(file);
    cleanups.push(() => reader.close());
    const isUsed = holdsRun(path, reader);
    if (isUsed) verify(path, reader);
    else reader.close();

    const db = new Database(file);
    cleanups.push(() => db.close());
    if (isUsed) db.exec(`${SETTINGS} BEGIN IMMEDIATE`);
    else create(db, file);
    if (formatOf(db) === 1) db.exec(UPGRADE);
    // Once a step has dropped the locks, another program that closes the journal deletes the log under the writer.
    const log = inodeOf(`${file}-wal`);
    const checkLog = (): void => {
      if (inodeOf(`${file}-wal`) !== log) throw logDeleted(path);
    };
    return new Store(path, db, { onFirstCommit: () => reader.close(), checkLog, onClose: cleanUp });
  } catch (thrown) {
    cleanUp();
    throw explain(path, thrown);
  }
}

/** The real path, so that every name for a journal leads to one lock. */
function locate(path: string): string {
  if (existsSync(path)) return realpathSync(path);
  mkdirSync(dirname(path), { recursive: true });
  return join(realpathSync(dirname(path)), basename(path));
}

/** Leaves a transaction open, so that the tables and the run's header come in one commit. */
function create(db: Database, file: string): void {
  // An empty file that was there already, such as one from mktemp, may be open to others.
  chmodSync(file, 0o600);
  // With no rollback journal, a kill here leaves one page or none.
  db.exec(
    `PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL; ${SETTINGS} BEGIN IMMEDIATE; ${SCHEMA}`,
  );
}

function discardIfDue(path: string, file: string, restart: Restart): void {
  const db = connectToRead(file);
  let holdsWork = false;
  try {
    if (restart === "again" && readMeta<{ state: string }>(path, db, "stats")?.state !== "done") return;
    const isService = readMeta<{ isService?: boolean }>(path, db, "run")?.isService;
    holdsWork =
      isService === true || readMeta<{ holdsMessages: boolean }>(path, db, "progress")?.holdsMessages === true;
    if (!holdsWork) removeWorkingFiles(db, "all");
  } catch {
    // A journal that is too damaged to read must still make way for a fresh one.
    if (restart === "again") return;
  } finally {
    db.close();
  }
  if (holdsWork) {
    const problem = "holds a service, or messages that a live source has acknowledged and that are unfinished";
    throw new FlowError("JOURNAL_MISMATCH", `${path} ${problem}. Starting afresh would lose them: resume it first`);
  }
  // The journal first: SQLite ignores a log that has lost its database, but not the other way round.
  for (const suffix of ["", "-wal", "-shm"]) rmSync(file + suffix, { force: true });
}
