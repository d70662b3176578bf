import type { WorkerExit } from "../components/threads/pool-worker.js";
import { ThreadPoolScheduler } from "../components/threads/thread-pool-scheduler.js";

/** Whoever has a thread of the depot. */
export interface Tenant {
  exited(exit: WorkerExit): void;
  poolFailed(cause: unknown): void;
}

/**
 * The threads of one flow file. A run on one machine has its own depot. A cluster's worker keeps one for all its runs,
 * so that a run need not wait for threads to start and import the file. A thread serves one run at a time.
 */
export class ThreadDepot {
  readonly pool: ThreadPoolScheduler;
  private readonly tenants = new Map<number, Tenant>();
  private readonly spares = new Set<number>();
  private slots = 0;

  constructor(private readonly maxSpares = 0) {
    this.pool = new ThreadPoolScheduler({
      // Batchers bound the live threads. No slot has two threads, so a late exit cannot be taken for a successor's.
      threads: Number.MAX_SAFE_INTEGER,
      onError: (cause) => this.tenants.forEach((tenant) => tenant.poolFailed(cause)),
      onWorkerExit: (exit) => {
        const tenant = this.tenants.get(exit.slot);
        this.tenants.delete(exit.slot);
        this.spares.delete(exit.slot);
        tenant?.exited(exit);
      },
    });
    this.pool.start();
  }

  /** The pool's slot for a thread, which may have served before. */
  take(tenant: Tenant): { slot: number; isNew: boolean } {
    const [slot = this.slots++] = this.spares;
    this.tenants.set(slot, tenant);
    return { slot, isNew: !this.spares.delete(slot) };
  }

  /** Ends the thread, unless it is worth keeping. `isClean` says that no function of the run is left on it. */
  giveBack(slot: number, isClean: boolean): void {
    if (!this.tenants.delete(slot)) return;
    if (isClean && this.spares.size < this.maxSpares) this.spares.add(slot);
    else void this.pool.terminate(slot);
  }

  close(): Promise<void> {
    return this.pool.cleanup();
  }
}
