import { resolve } from "node:path";
import { packPlain, revive, snapshot, unpackPlain, type Snapshot } from "../../codec/codec.js";
import { NotSerializableError } from "../../codec/not-serializable.js";
import type { Collection } from "../../flow/collector.js";
import type { Failure } from "../../flow/options.js";
import { andThen, isThenable, type Awaitable } from "../../support/thenable.js";
import type { Outlet } from "../outlet.js";
import { Entry } from "./entry.js";
import { snapshotOfFailure } from "./flow-entry.js";
import { WORKING_FILE_SUFFIX } from "./store.js";

/** A collector that has something to abort writes outside the process, so its checkpoints cost a sync of their own. */
const BYTES_BETWEEN_EXTERNAL_CHECKPOINTS = 256 * 1024;

/**
 * A collector's last checkpoint, in `value`, and the items added since. An item is logged in the commit that forgets
 * the flow that made it, so it is collected exactly once however seldom, or slowly, the collector checkpoints.
 */
export class CollectorLog extends Entry<{ first: number; next: number; count: number; finishing: boolean }> {
  /** The log is the chunks from `first` up to `next`. */
  override notes = { first: 0, next: 0, count: 0, finishing: false };
  private unwritten: Snapshot[] = [];
  private bytesSinceCheckpoint = 0;
  private outlet: Outlet | undefined = undefined;
  private checkpoints: "possible" | "under way" | "impossible" = "possible";

  get finishing(): boolean {
    return this.notes.finishing;
  }

  /** How many items have been added, by any process. */
  get count(): number {
    return this.notes.count;
  }

  async registerWorkingFile(path: string): Promise<void> {
    if (!path.endsWith(WORKING_FILE_SUFFIX)) {
      throw new TypeError(`the name of a working file must end in ${WORKING_FILE_SUFFIX}, and ${path} does not`);
    }
    if (this.dropped) return;
    this.ownsData = true;
    this.journal.guard(() => this.journal.store.addWorkingFile(this.id, resolve(path)));
    await this.committed();
  }

  private committed(): Promise<void> {
    return new Promise((wake) => this.journal.afterCommit(wake));
  }

  storedCheckpoint(): unknown {
    return this.value ? revive(this.value) : undefined;
  }

  /** Gives the reopened collector the items that came after its checkpoint. */
  attach(outlet: Outlet): void {
    this.outlet = outlet;
    const { first, next } = this.notes;
    if (first === next) return;
    outlet.call(async () => {
      for (let sequence = first; sequence < next; sequence++) {
        for (const stored of unpackPlain(this.journal.readItem(this.id, sequence)) as Snapshot[]) {
          this.bytesSinceCheckpoint += stored[0];
          const pending = outlet.collection!.add(revive(stored));
          if (isThenable(pending)) await pending;
        }
      }
    });
  }

  append(item: unknown): void {
    const stored = this.role === "failures" ? snapshotOfFailure(item as Failure<unknown>) : snapshot(item, "result");
    this.unwritten.push(stored);
    this.notes.count++;
    this.bytesSinceCheckpoint += stored[0];
    this.touch();
  }

  /** The collector's state has changed though nothing was added, so its checkpoint is out of date. */
  noteChanged(): void {
    this.bytesSinceCheckpoint = Infinity;
    this.touch();
  }

  override write(): void {
    this.flush();
    super.write();
    if (this.isCheckpointDue()) this.journal.afterCommit(() => this.checkpointSoon());
  }

  private flush(): void {
    if (this.unwritten.length === 0) return;
    this.ownsData = true;
    const chunk = packPlain(this.unwritten);
    this.unwritten = [];
    this.journal.guard(() => this.journal.store.append(this.id, this.notes.next++, chunk));
    this.touch();
  }

  /** Not before the log is as large as the last checkpoint, so that a growing total costs no more than linear time. */
  private isCheckpointDue(): boolean {
    const collection = this.outlet?.collection;
    if (this.checkpoints !== "possible" || !collection?.checkpoint) return false;
    const least = collection.abort ? BYTES_BETWEEN_EXTERNAL_CHECKPOINTS : 1;
    return this.bytesSinceCheckpoint >= Math.max(least, this.value?.[0] ?? 0);
  }

  /** Puts a checkpoint in line behind the items logged so far. */
  checkpointSoon(): void {
    const collection = this.outlet?.collection;
    if (this.dropped || this.checkpoints !== "possible" || !collection?.checkpoint) return;
    this.checkpoints = "under way";
    const covered = this.cut();
    this.outlet!.call(() => this.checkpoint(collection, covered));
  }

  /** Ends the current chunk, and returns the number of the next. */
  private cut(): number {
    this.flush();
    this.bytesSinceCheckpoint = 0;
    return this.notes.next;
  }

  private checkpoint(collection: Collection<unknown, unknown>, covered: number): Awaitable<void> {
    return andThen(collection.checkpoint!(), (checkpoint) => {
      if (this.dropped) return;
      try {
        this.value = snapshot(checkpoint);
      } catch (thrown) {
        if (!(thrown instanceof NotSerializableError)) throw thrown;
        // The log alone can still rebuild it.
        this.checkpoints = "impossible";
        return;
      }
      this.checkpoints = "possible";
      this.notes.first = covered;
      this.journal.guard(() => this.journal.store.trim(this.id, covered));
      this.touch();
    });
  }

  /** Before a `finish` that has effects, such as a rename, commits the fact that it may have run. */
  seal(): Awaitable<void> {
    const collection = this.outlet!.collection!;
    if (this.finishing || !collection.abort || !collection.checkpoint) return;
    return andThen(this.checkpoint(collection, this.cut()), () => {
      this.notes.finishing = this.checkpoints === "possible";
      return this.committed();
    });
  }
}
