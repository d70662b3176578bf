/**
 * One writer to a journal. The lock is SQLite's own, on a file beside the journal: the system drops it when its process
 * dies, SQLite upholds it between the threads and runs of one process, and readers of the journal never meet it.
 *
 * POSIX also drops it when the process closes any descriptor of that file, as a step does that reads its whole folder.
 * So the file names its holder's process, and Linux can say whether that still has the file open. Where that cannot be
 * asked, as on macOS or from another container, a holder shows that it lives by touching the file.
 */
import {
  closeSync,
  existsSync,
  lstatSync,
  openSync,
  readdirSync,
  readlinkSync,
  rmSync,
  statSync,
  utimesSync,
} from "node:fs";
import { clearInterval, setInterval } from "node:timers";
import { orUndefined } from "../../support/or-undefined.js";
import { Database, hasSqliteCode } from "./driver.js";

/** Outlasts a reader's look at the lock. */
const PATIENCE_MS = 100;
/** How often a holder touches the file, and how long after its last touch it counts as dead. */
const TOUCH_MS = 250;
const STALE_MS = 3000;
/** "Lock" in ASCII. */
const APPLICATION_ID = 0x4c6f636b;

/** `dropped`: the writer is alive, but has lost this lock, and presumably those that SQLite has on the journal. */
export type LockState = "free" | "held" | "dropped";

export class WriterLock {
  private readonly heartbeat = setInterval(() => this.touch(), TOUCH_MS).unref();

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
    const signature = `PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${process.pid};
      DROP TABLE IF EXISTS holder; CREATE TABLE holder AS SELECT '${pidNamespace()}' AS namespace`;
    if (ownsFile) holder.exec(`PRAGMA locking_mode = EXCLUSIVE; ${signature}; COMMIT`);
    return new WriterLock(path, holder, ownsFile);
  }

  private touch(): void {
    if (this.ownsFile) orUndefined(() => utimesSync(this.path, new Date(), new Date()));
  }

  release(): void {
    clearInterval(this.heartbeat);
    // Windows cannot delete an open file, and it is safe to leave.
    if (process.platform !== "win32" && this.ownsFile) rmSync(this.path, { force: true });
    this.holder.close();
  }
}

function isSignerAlive(path: string, lock: Database): boolean {
  const [pid] = lock.column<number>("PRAGMA user_version");
  // Earlier releases did not store it.
  const namespace = orUndefined(() => lock.column<string>("SELECT namespace FROM holder")[0]) ?? pidNamespace();
  if (namespace !== pidNamespace()) return isBeingTouched(path);
  // Windows drops no lock.
  if (pid === 0 || pid === process.pid || process.platform === "win32") return false;
  if (process.platform !== "linux") return orUndefined(() => process.kill(pid, 0)) === true && isBeingTouched(path);
  // A process id may have been used again, but not by a process that has this very file open.
  const folder = `/proc/${pid}/fd`;
  const descriptors = orUndefined(() => readdirSync(folder)) ?? [];
  return descriptors.some((name) => orUndefined(() => readlinkSync(`${folder}/${name}`)) === path);
}

/** Where this process's id has its meaning: each container has its own. */
function pidNamespace(): string {
  return orUndefined(() => readlinkSync("/proc/self/ns/pid")) ?? "";
}

/** Waits for the next touch. Only just after a crash does that take the whole of `STALE_MS`. */
function isBeingTouched(path: string): boolean {
  const touchedAt = (): number | undefined => statSync(path, { throwIfNoEntry: false })?.mtimeMs;
  const last = touchedAt() ?? 0;
  for (let left = Math.min(last - Date.now(), 0) + STALE_MS; left > 0; left -= PATIENCE_MS) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PATIENCE_MS);
    // If the file has gone, its holder was alive a moment ago, and the caller's lock on it is void.
    if (touchedAt() !== last) return true;
  }
  return false;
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

export function inodeOf(path: string): bigint | undefined {
  return lstatSync(path, { bigint: true, throwIfNoEntry: false })?.ino;
}
