import { setInterval } from "node:timers";
import type { ResourceLimits } from "node:worker_threads";
import { Queue } from "../../support/queue.js";
import { checkCount, invalid, LONGEST_DELAY_MS } from "../arguments.js";
import { ComponentError } from "../component-error.js";
import type { Task } from "../component.js";
import { QueueScheduler, type SchedulerOptions } from "../schedulers/queue-scheduler.js";
import { availableCores } from "./cores.js";
import { type ModuleTask, toCall } from "./module-task.js";
import { hasParent, here } from "./network.js";
import { PoolWorker, type WorkerExit, type WorkerOwner } from "./pool-worker.js";
import { type Call, HOLDING_WORK } from "./protocol.js";
import { areQuiet } from "./quiescence.js";
import type { RemoteComponent } from "./remote-component.js";
import { forgetResidents } from "./residents.js";
import "./shared-connection.js";

/** Options of a {@link ThreadPoolScheduler}. */
export interface ThreadPoolOptions extends SchedulerOptions {
  /** The most workers there can be. By default one for each core. Each starts when it is first needed. */
  readonly threads?: number;
  /** The heap and stack limits of each worker. */
  readonly resourceLimits?: ResourceLimits;
  /** Hears of each worker that ends before `cleanup`. Without it, an unasked end is an error for `onError`. */
  readonly onWorkerExit?: (exit: WorkerExit) => void;
  /** @internal Busy workers do not keep the process alive: the pool's owner does that for as long as it needs them. */
  readonly isBackground?: boolean;
}

/** A module task that has not ended. */
interface PendingTask {
  readonly call: Call;
  /** For a scheduled task, what queues it for a worker. */
  readonly admit: Task | undefined;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

let openPools = 0;

/**
 * Runs components and `{ module, export, args }` tasks on worker threads. A pool with nothing to do does not keep the
 * process alive.
 */
export class ThreadPoolScheduler extends QueueScheduler {
  /** How many slots for workers the pool has. */
  readonly threads: number;
  private readonly slots: (PoolWorker | undefined)[] = [];
  /** Also holds workers that have lost their slot and have yet to end. */
  private readonly living = new Set<PoolWorker>();
  private readonly slotsWithTask = new Set<number>();
  private readonly tasks = new Set<PendingTask>();
  private readonly ready = new Queue<PendingTask>();
  private readonly holds = new Set<NodeJS.Timeout>();
  private readonly owner: WorkerOwner;
  private readonly stopOnError: boolean;
  private rounds = 0;
  private disposal: Promise<void> | undefined;

  constructor(options: ThreadPoolOptions = {}) {
    super(options);
    const { threads = availableCores(), resourceLimits, onError, onWorkerExit, isBackground = false } = options;
    this.threads = checkCount("threads", threads);
    this.stopOnError = typeof onError !== "function";
    this.owner = {
      resourceLimits,
      isBackground,
      onFailure: (error) => this.fail(error),
      onExit: (worker, exit, told) => {
        this.living.delete(worker);
        if (this.slots[worker.slot] === worker) this.slots[worker.slot] = undefined;
        if (this.phase === "closed") return;
        try {
          if (onWorkerExit) onWorkerExit(exit);
          else if (exit.reason !== "terminated" && !told) throw exit.error;
        } catch (error) {
          this.fail(error);
        }
      },
    };
    openPools++;
  }

  /**
   * Builds a component on the worker that has fewest, where it stays. The export is a component class, or a function
   * that returns a component. It processes events once the pool has started.
   */
  spawn<Event = unknown>(
    module: string | URL,
    exportName: string,
    ...args: unknown[]
  ): Promise<RemoteComponent<Event>> {
    const load = (slot: number): number => this.slots[slot]?.components ?? 0;
    let best = 0;
    for (let slot = 1; slot < this.threads && load(best) > 0; slot++) if (load(slot) < load(best)) best = slot;
    return this.spawnOn(best, module, exportName, ...args);
  }

  /** Like `spawn`, on the worker in `slot`, which counts from 0. */
  async spawnOn<Event = unknown>(
    slot: number,
    module: string | URL,
    exportName: string,
    ...args: unknown[]
  ): Promise<RemoteComponent<Event>> {
    this.assertOpen();
    const call = toCall({ module, export: exportName, args });
    const worker = this.workerIn(this.checkSlot(slot));
    worker.components++;
    this.active++;
    try {
      return (await worker.ask({ ask: "spawn", call })) as RemoteComponent<Event>;
    } catch (error) {
      worker.components--;
      throw error;
    } finally {
      this.finishOne();
    }
  }

  /* eslint-disable @typescript-eslint/no-misused-promises -- the promise may be ignored: its failure is handled */
  /** Queues a task for the next free worker, and gives its result. A failure also goes to `onError`. */
  override schedule<Result = unknown>(task: ModuleTask): Promise<Result>;
  /** Queues a closure. It cannot leave its thread, so it runs on this one. */
  override schedule(task: Task): void;
  override schedule(task: Task | ModuleTask): Promise<unknown> | void {
    if (typeof task === "function") return super.schedule(task);
    this.assertOpen();
    const call = toCall(task);
    const result = new Promise((resolve, reject) => {
      const pending: PendingTask = { call, admit: () => this.admit(pending), resolve, reject };
      this.tasks.add(pending);
      super.schedule(pending.admit!);
    });
    result.catch(() => {});
    return result;
  }
  /* eslint-enable @typescript-eslint/no-misused-promises */

  /** Runs a task on the next free worker, whether or not the pool has started. A failure goes only to the caller. */
  run<Result = unknown>(task: ModuleTask): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.assertOpen();
      const pending: PendingTask = { call: toCall(task), admit: undefined, resolve, reject };
      this.tasks.add(pending);
      this.admit(pending);
    });
  }

  override start(): void {
    super.start();
    for (const worker of this.living) worker.command("start");
  }

  override startRound(): void {
    super.startRound();
    const round = ++this.rounds;
    const workers = [...this.living];
    // No worker begins until all have noted their queues, or one's output could join another's round.
    const marked = Promise.allSettled(workers.map((worker) => worker.ask({ ask: "mark" })));
    this.track(
      marked.then(() => {
        if (this.phase === "paused" && round === this.rounds) for (const worker of workers) worker.command("round");
      }),
    );
  }

  /** Ends the worker in `slot`, even a stuck one, with its components and task. The slot can be used again at once. */
  async terminate(slot: number): Promise<void> {
    const worker = this.slots[this.checkSlot(slot)];
    this.slots[slot] = undefined;
    await worker?.terminate();
  }

  /** Keeps the process alive until the returned function or `cleanup` is called: for a worker's timers and sockets. */
  keepAlive(): () => void {
    this.assertOpen();
    const hold = setInterval(() => {}, LONGEST_DELAY_MS);
    this.holds.add(hold);
    return () => void this.holds.delete(hold.close());
  }

  /** @internal */
  override async idle(): Promise<void> {
    const workersDone = (): number => [...this.living].reduce((sum, worker) => sum + worker.progress, 0);
    for (;;) {
      await super.idle();
      if (this.isOver()) return;
      const [progress, workersBefore] = [this.progress, workersDone()];
      // The probe of a stuck worker never comes back, and must not hide a failure.
      const quiet = await Promise.race([areQuiet([...this.living]), this.nextChange()]);
      if (quiet && progress === this.progress && this.active === 0) return;
      if (workersDone() !== workersBefore) this.progress++;
    }
  }

  /** @internal */
  override isHoldingWork(): boolean {
    return super.isHoldingWork() || [...this.living].some((worker) => worker.progress === HOLDING_WORK);
  }

  /** @internal */
  protected override halt(): void {
    for (const worker of this.living) worker.command("pause");
    const waiting = Array.from({ length: this.ready.size }, () => this.ready.shift()!);
    for (const pending of waiting) if (!pending.admit) this.ready.push(pending);
    this.active -= waiting.length - this.ready.size;
    this.requeue(waiting.flatMap((pending) => pending.admit ?? []));
  }

  /** @internal */
  protected override dispose(): Promise<void> {
    return (this.disposal ??= this.endWorkers());
  }

  private async endWorkers(): Promise<void> {
    for (const hold of this.holds) hold.close();
    for (const pending of this.tasks)
      pending.reject(new ComponentError("CLOSED", "The pool was cleaned up before the task ended"));
    this.tasks.clear();
    while (this.ready.shift());
    await Promise.all([...this.living].map((worker) => worker.terminate()));
    if (--openPools === 0 && !hasParent()) forgetResidents();
  }

  private checkSlot(slot: number): number {
    if (Number.isInteger(slot) && slot >= 0 && slot < this.threads) return slot;
    throw invalid("slot", `a whole number from 0 to ${this.threads - 1}`, slot);
  }

  private workerIn(slot: number): PoolWorker {
    const setup = { parent: here, started: this.phase === "started", stopOnError: this.stopOnError };
    const worker = (this.slots[slot] ??= new PoolWorker(slot, setup, this.owner));
    this.living.add(worker);
    return worker;
  }

  private admit(pending: PendingTask): void {
    this.active++;
    this.ready.push(pending);
    this.dispatch();
  }

  private dispatch(): void {
    for (let slot = 0; slot < this.threads && this.ready.size > 0; slot++) {
      if (!this.slotsWithTask.has(slot)) void this.perform(this.ready.shift()!, slot);
    }
  }

  private async perform(pending: PendingTask, slot: number): Promise<void> {
    this.slotsWithTask.add(slot);
    try {
      pending.resolve(await this.workerIn(slot).ask({ ask: "task", call: pending.call }));
    } catch (error) {
      pending.reject(error);
      if (pending.admit && this.phase !== "closed") this.fail(error);
    }
    this.tasks.delete(pending);
    this.slotsWithTask.delete(slot);
    this.dispatch();
    this.finishOne();
  }
}
