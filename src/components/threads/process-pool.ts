/** The one pool from which offloaded steps, a cluster's worker and graph processors take their threads. */
import { outsideRuns } from "../../support/root-context.js";
import type { WorkerExit } from "./pool-worker.js";
import type { RemoteComponent } from "./remote-component.js";
import { ThreadPoolScheduler } from "./thread-pool-scheduler.js";

const exitListeners = new Map<number, (exit: WorkerExit) => void>();
let scheduler: ThreadPoolScheduler | undefined;
/** No slot is used twice, so a late exit cannot be taken for a successor's. */
let nextSlot = 0;

/** A thread of the process's pool, with the component that a module's export builds there. */
export class PoolThread<Event> {
  readonly host: Promise<RemoteComponent<Event>>;
  private readonly slot = nextSlot++;
  private readonly scheduler = (scheduler ??= outsideRuns(openScheduler));

  /** `onExit` hears of any end but that by `end`. */
  constructor(module: string, exportName: string, setup: unknown, onExit: (exit: WorkerExit) => void) {
    exitListeners.set(this.slot, onExit);
    this.host = outsideRuns(() => this.scheduler.spawnOn(this.slot, module, exportName, setup));
  }

  async end(): Promise<void> {
    if (!exitListeners.delete(this.slot)) return;
    await Promise.all([this.scheduler.terminate(this.slot), closeIfEmpty()]);
  }
}

function openScheduler(): ThreadPoolScheduler {
  const opened = new ThreadPoolScheduler({
    threads: Number.MAX_SAFE_INTEGER,
    isBackground: true,
    onError: (error) => process.emitWarning(error as Error),
    onWorkerExit(exit) {
      const listener = exitListeners.get(exit.slot);
      exitListeners.delete(exit.slot);
      listener?.(exit);
      void closeIfEmpty();
    },
  });
  opened.start();
  return opened;
}

/** Frees the components of this thread that only the pool's threads referred to. */
async function closeIfEmpty(): Promise<void> {
  if (exitListeners.size > 0) return;
  const empty = scheduler;
  scheduler = undefined;
  await empty?.cleanup();
}
