import type { WorkerExit } from "../../components/threads/pool-worker.js";
import { ThreadPoolScheduler } from "../../components/threads/thread-pool-scheduler.js";
import { Board } from "../board.js";

export interface Lease {
  /** The pool's slot for the thread. */
  readonly slot: number;
  readonly isNew: boolean;
  /** It stays with its thread: it is large, and would be freed only once both threads had collected their garbage. */
  readonly board: Board;
}

/** Whoever has a thread of the depot. */
export interface Tenant {
  exited(exit: WorkerExit): void;
  poolFailed(cause: unknown): void;
}

/**
 * The threads of one run, or of all the runs that keep theirs: those of a cluster's worker, or with `keepThreads`. Such
 * a run need not wait for threads to start and import its file. A thread serves one run at a time.
 */
export class ThreadDepot {
  readonly pool: ThreadPoolScheduler;
  private readonly tenants = new Map<number, Tenant>();
  private readonly spares = new Map<number, Board>();
  private slots = 0;

  constructor(private readonly maxSpares = 0) {
    this.pool = new ThreadPoolScheduler({
      // Balancers bound the live threads. No slot has two threads, so a late exit cannot be taken for a successor's.
      threads: Number.MAX_SAFE_INTEGER,
      onError: (cause) => this.tenants.forEach((tenant) => tenant.poolFailed(cause)),
      onWorkerExit: (exit) => {
        const tenant = this.tenants.get(exit.slot);
        this.tenants.delete(exit.slot);
        // No run is left to hear of it.
        if (this.spares.delete(exit.slot)) process.emitWarning(exit.error);
        tenant?.exited(exit);
      },
    });
    this.pool.start();
  }

  get keepsThreads(): boolean {
    return this.maxSpares > 0;
  }

  take(tenant: Tenant): Lease {
    const [[slot, board] = [this.slots++, new Board()]] = this.spares;
    this.tenants.set(slot, tenant);
    return { slot, isNew: !this.spares.delete(slot), board };
  }

  /** Ends the thread, unless it is worth keeping. `isClean` says that no function of the run is left on it. */
  giveBack({ slot, board }: Lease, isClean: boolean): void {
    if (!this.tenants.delete(slot)) return;
    if (isClean && this.spares.size < this.maxSpares) this.spares.set(slot, board);
    else void this.pool.terminate(slot);
  }

  close(): Promise<void> {
    return this.pool.cleanup();
  }
}
