/**
 * One writer to a journal. The lock is SQLite's own, on an empty file beside the journal: the system drops it when its
 * process dies, SQLite upholds it between the threads and runs of one process, and readers of the journal never meet it.
 */
import { closeSync, existsSync, lstatSync, openSync, rmSync, statSync } from "node:fs";
import { connect, type Database } from "./driver.js";
import { hasCode } from "./errors.js";

/** Outlasts a reader's look at the lock. */
const PATIENCE_MS = 100;

export class WriterLock {
  private constructor(
    private readonly path: string,
    private readonly holder: Database,
  ) {}

  /** Returns `undefined` if another writer has it. */
  static take(file: string): WriterLock | undefined {
    const path = lockPath(file);
    for (;;) {
      createPrivately(path);
      const before = inodeOf(path);
      let holder;
      try {
        holder = connect(path, { timeout: PATIENCE_MS });
        holder.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
        // A writer that was just leaving may have deleted the file that this one has locked.
        if (before !== undefined && inodeOf(path) === before) return new WriterLock(path, holder);
        holder.close();
      } catch (thrown) {
        holder?.close();
        if (hasCode(thrown, "SQLITE_BUSY")) return undefined;
        if (inodeOf(path) === before && before !== undefined) throw thrown;
      }
    }
  }

  static isHeld(file: string): boolean {
    let probe;
    try {
      if (!existsSync(lockPath(file))) return false;
      probe = connect(lockPath(file), { readonly: true, timeout: 0 });
      probe.pragma("schema_version");
      return false;
    } catch (thrown) {
      return hasCode(thrown, "SQLITE_BUSY");
    } finally {
      probe?.close();
    }
  }

  release(): void {
    // Windows cannot delete an open file, and it is safe to leave. One with content is somebody else's.
    if (process.platform !== "win32" && statSync(this.path, { throwIfNoEntry: false })?.size === 0) rmSync(this.path);
    this.holder.close();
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
    if (!hasCode(thrown, "EEXIST")) throw thrown;
  }
}

function lockPath(file: string): string {
  return `${file}-lock`;
}

function inodeOf(path: string): bigint | undefined {
  return lstatSync(path, { bigint: true, throwIfNoEntry: false })?.ino;
}
