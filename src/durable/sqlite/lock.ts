/**
 * One writer to a journal. The lock is SQLite's own, on a file beside the journal: the system drops it when its process
 * dies, SQLite upholds it between the threads and runs of one process, and readers of the journal never meet it.
 *
 * POSIX also drops it when the process closes any descriptor of that file, as a step does that reads its whole folder.
 * So the file names its holder's process, and Linux can say whether that still has the file open.
 */
import { closeSync, existsSync, lstatSync, openSync, readdirSync, readlinkSync, rmSync, statSync } from "node:fs";
import { Database, hasSqliteCode } from "./driver.js";

/** Outlasts a reader's look at the lock. */
const PATIENCE_MS = 100;
/** "Lock" in ASCII. */
const APPLICATION_ID = 0x4c6f636b;

/** `dropped`: the writer is alive, but has lost this lock, and presumably those that SQLite has on the journal. */
export type LockState = "free" | "held" | "dropped";

export class WriterLock {
  private constructor(
    private readonly path: string,
    private readonly holder: Database,
    /** False for somebody else's database that has the lock file's name, and is left as it is. */
    private readonly ownsFile: boolean,
  ) {}

  /** Returns `undefined` if another writer has it. */
  static take(file: string): WriterLock | undefined {
    const path = lockPath(file);
    for (;;) {
      createPrivately(path);
      const before = inodeOf(path);
      let holder;
      try {
        holder = new Database(path, { timeoutMs: PATIENCE_MS });
        holder.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
        // A writer that was just leaving may have deleted the file that this one has locked.
        if (before !== undefined && inodeOf(path) === before) return WriterLock.sign(path, holder);
        holder.close();
      } catch (thrown) {
        holder?.close();
        if (hasSqliteCode(thrown, "BUSY")) return undefined;
        if (inodeOf(path) === before && before !== undefined) throw thrown;
      }
    }
  }

  static stateOf(file: string): LockState {
    const path = lockPath(file);
    let probe;
    try {
      if (!existsSync(path)) return "free";
      probe = new Database(path, { readOnly: true, timeoutMs: 0 });
      return isSignerAlive(path, probe) ? "dropped" : "free";
    } catch (thrown) {
      return hasSqliteCode(thrown, "BUSY") ? "held" : "free";
    } finally {
      probe?.close();
    }
  }

  private static sign(path: string, holder: Database): WriterLock | undefined {
    if (isSignerAlive(path, holder)) return void holder.close();
    const ownsFile = statSync(path).size === 0 || holder.column("PRAGMA application_id")[0] === APPLICATION_ID;
    // In this mode a commit keeps the lock.
    const signature = `PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${process.pid}`;
    if (ownsFile) holder.exec(`PRAGMA locking_mode = EXCLUSIVE; ${signature}; COMMIT`);
    return new WriterLock(path, holder, ownsFile);
  }

  release(): void {
    // Windows cannot delete an open file, and it is safe to leave.
    if (process.platform !== "win32" && this.ownsFile) rmSync(this.path, { force: true });
    this.holder.close();
  }
}

/** A process id may have been used again, but not by a process that has this very file open. */
function isSignerAlive(path: string, lock: Database): boolean {
  const [pid] = lock.column<number>("PRAGMA user_version");
  const folder = `/proc/${pid}/fd`;
  const descriptors = pid === process.pid ? [] : unlessGone(() => readdirSync(folder));
  return descriptors?.some((name) => unlessGone(() => readlinkSync(`${folder}/${name}`)) === path) ?? false;
}

function unlessGone<Result>(look: () => Result): Result | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

/**
 * Makes an empty file for its owner alone, unless one is there. It never opens one that is: closing any descriptor of a
 * file drops all the locks that the process has on it.
 */
export function createPrivately(path: string): void {
  try {
    closeSync(openSync(path, "wx", 0o600));
  } catch (thrown) {
    if ((thrown as NodeJS.ErrnoException).code !== "EEXIST") throw thrown;
  }
}

function lockPath(file: string): string {
  return `${file}-lock`;
}

function inodeOf(path: string): bigint | undefined {
  return lstatSync(path, { bigint: true, throwIfNoEntry: false })?.ino;
}
