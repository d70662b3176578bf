/** The one connection that the runs of a process have to a cache file. It groups their writes. */
import { setImmediate } from "node:timers";
import type { FlowError } from "../../errors/flow-error.js";
import { Entries, versionId, type Label } from "./entries.js";
import { CacheFile, explain } from "./file.js";

/** Steps that never wait can make more than this in one turn of the event loop. */
const MOST_WAITING_BYTES = 256 * 1024;

const open = new Map<string, Connection>();

export class Connection {
  readonly file: CacheFile;
  private users = 0;
  /** The versions in use, each with its number of users. */
  private readonly versions = new Map<number, { readonly entries: Entries; users: number }>();
  private readonly unwritten = new Set<Entries>();
  private failure: FlowError | undefined;

  /** Give it back with `release`. */
  static acquire(path: string): Connection {
    const realPath = CacheFile.locate(path);
    const connection = open.get(realPath) ?? new Connection(realPath);
    open.set(realPath, connection);
    connection.users++;
    return connection;
  }

  private constructor(path: string) {
    this.file = new CacheFile(path);
  }

  /** Throws the first failure, after which what is in memory may not match the file. */
  check(): void {
    if (this.failure) throw this.failure;
  }

  /** Records a failure and returns its error. Later runs get a new connection. */
  fail(thrown: unknown): FlowError {
    this.forget();
    return (this.failure ??= explain(this.file.path, thrown));
  }

  /** Runs what touches the file. */
  attempt<Result>(action: () => Result): Result {
    this.check();
    try {
      return action();
    } catch (thrown) {
      throw this.fail(thrown);
    }
  }

  entriesOf(label: Label): Entries {
    const id = versionId(label);
    const shared = this.versions.get(id) ?? { entries: this.attempt(() => new Entries(this.file, label)), users: 0 };
    this.versions.set(id, shared);
    shared.users++;
    return shared.entries;
  }

  /** The entry reaches the file by the end of this turn of the event loop. */
  add(entries: Entries, key: string, value: Uint8Array): void {
    this.check();
    if (this.unwritten.size === 0) setImmediate(() => this.flushInBackground());
    this.unwritten.add(entries);
    entries.add(key, value);
    if (entries.waitingBytes > MOST_WAITING_BYTES) this.flush();
  }

  flush(): void {
    this.check();
    if (this.unwritten.size === 0) return;
    this.attempt(() => this.file.transaction(() => this.unwritten.forEach((entries) => entries.write())));
    this.unwritten.clear();
  }

  /** Gives back the connection and the entries that were taken from it. */
  release(taken: readonly Entries[]): void {
    try {
      this.flush();
      for (const entries of taken) {
        if (--this.versions.get(entries.id)!.users > 0) continue;
        this.versions.delete(entries.id);
        if (entries.needsIndexing) this.attempt(() => this.file.transaction(() => entries.saveIndex()));
      }
    } finally {
      if (--this.users === 0) {
        this.forget();
        this.file.db.close();
      }
    }
  }

  private forget(): void {
    if (open.get(this.file.path) === this) open.delete(this.file.path);
  }

  private flushInBackground(): void {
    try {
      this.flush();
    } catch {
      // It has been recorded, and the next call throws it.
    }
  }
}
