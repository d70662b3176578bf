import { Queue } from "../../support/queue.js";
import { type Awaitable, isThenable } from "../../support/thenable.js";
import { invalid, LONGEST_DELAY_MS } from "../arguments.js";
import { ComponentError, isClosedError } from "../component-error.js";
import type { Scheduler, Task } from "../component.js";
import { Failures } from "./failures.js";
import { TimeSlice } from "./time-slice.js";

/** What every scheduler's constructor takes. */
export interface SchedulerOptions {
  /**
   * What happens when a task throws or rejects. `"stop"`, the default, starts no more tasks and rethrows the error
   * from `waitUntilFinished`. A function is given the error and the scheduler carries on, unless the function throws.
   */
  readonly onError?: "stop" | ((error: unknown) => void);
}

/** Options of `waitUntilFinished`. */
export interface WaitOptions {
  /** Rejects with the code `TIMEOUT` after this long. The tasks carry on. */
  readonly timeoutMs?: number;
}

/** `"paused"` runs only what is left of a round; `"failed"` runs nothing. */
type Phase = "new" | "started" | "paused" | "failed" | "closed";

const resolved = Promise.resolve();

/** What the schedulers share: a first-in, first-out queue, rounds, waiting and the error policy. */
export abstract class QueueScheduler implements Scheduler {
  /** @internal Changes whenever work is done, which is how several schedulers are found to be idle together. */
  progress = 0;
  /** @internal */
  protected phase: Phase = "new";
  /** @internal Tasks that have left the queue and have not ended. */
  protected active = 0;
  private queue = new Queue<Task>();
  private leftInRound = 0;
  private draining = false;
  private sleepers: (() => void)[] = [];
  private readonly failures = new Failures();
  private readonly onError: NonNullable<SchedulerOptions["onError"]>;
  private readonly resume = (): void => this.drain();
  private readonly slice = new TimeSlice(this.resume);

  constructor({ onError = "stop" }: SchedulerOptions = {}) {
    if (onError !== "stop" && typeof onError !== "function") throw invalid("onError", '"stop" or a function', onError);
    this.onError = onError;
  }

  /** Queues `task`. It runs after those queued before it, once the scheduler has started. */
  schedule(task: Task): void {
    if (typeof task !== "function") throw invalid("A task", "a function", task);
    this.queue.push(task);
    if (!this.draining) this.requestDrain();
  }

  /** Runs what is queued and whatever is queued later. After a failure, it carries on with the next task. */
  start(): void {
    this.begin("started", 0);
  }

  /** Runs only what is queued now. Later tasks wait for the next `startRound` or `start`. */
  startRound(): void {
    this.begin("paused", this.queue.size);
  }

  /** Resolves when no task is running and none may start. Rejects with the error that stopped the scheduler. */
  async waitUntilFinished({ timeoutMs = Infinity }: WaitOptions = {}): Promise<void> {
    if (!(timeoutMs >= 0)) throw invalid("timeoutMs", "a number of at least 0", timeoutMs);
    await this.within(timeoutMs, this.idle());
    this.failures.throwIfAny();
    if (this.phase !== "new" || !this.isHoldingWork()) return;
    throw new ComponentError("NOT_STARTED", `${this.constructor.name} has tasks but was never started. Call start().`);
  }

  /** Drops the queued tasks and frees what the scheduler holds, for good. Rethrows a failure nobody has heard of. */
  async cleanup(): Promise<void> {
    this.phase = "closed";
    this.queue = new Queue();
    this.leftInRound = 0;
    this.wakeSleepers();
    await this.dispose();
    this.failures.forgetHeard();
    this.failures.throwIfAny();
  }

  /** @internal Called once the scheduler is closed. */
  protected dispose(): Awaitable<void> {}

  /** @internal Called when a failure stops the scheduler. */
  protected halt(): void {}

  /** @internal Resolves when nothing runs and nothing may start, or the scheduler has failed or closed. */
  async idle(): Promise<void> {
    while (!this.isOver() && (this.active > 0 || this.mayRunNext())) await this.nextChange();
  }

  /** @internal */
  nextChange(): Promise<void> {
    return new Promise((wake) => this.sleepers.push(wake));
  }

  /** @internal */
  protected assertOpen(): void {
    if (this.phase !== "closed") return;
    throw new ComponentError("CLOSED", `This ${this.constructor.name} has been cleaned up and takes no more work`);
  }

  /** @internal Applies the error policy. */
  protected fail(error: unknown): void {
    // Work that outlives its scheduler finds it closed, which is no fault of that work.
    if (this.phase === "closed" && isClosedError(error)) return;
    try {
      if (this.onError === "stop") throw error;
      this.onError(error);
    } catch (fatal) {
      this.failures.add(fatal);
      if (this.phase === "closed") return;
      this.phase = "failed";
      this.leftInRound = 0;
      this.halt();
      this.wakeSleepers();
    }
  }

  /** @internal Puts tasks that left the queue but never ran back at its front. */
  protected requeue(tasks: Iterable<Task>): void {
    const later = this.queue;
    this.queue = new Queue();
    for (const task of tasks) this.queue.push(task);
    while (later.size > 0) this.queue.push(later.shift()!);
  }

  /** @internal Counts `work` as active until it settles. */
  protected track(work: PromiseLike<unknown>): void {
    this.active++;
    Promise.resolve(work).then(this.finishOne, (error) => {
      this.fail(error);
      this.finishOne();
    });
  }

  /** @internal */
  protected readonly finishOne = (): void => {
    this.progress++;
    if (--this.active === 0) this.wakeSleepers();
  };

  /** @internal */
  protected get queued(): number {
    return this.queue.size;
  }

  /** @internal */
  isHoldingWork(): boolean {
    return this.queue.size > 0;
  }

  /** @internal */
  hasFailed(): boolean {
    return this.phase === "failed";
  }

  /** @internal Whether a failure or `cleanup` has ended the work. */
  protected isOver(): boolean {
    return this.phase === "failed" || this.phase === "closed";
  }

  /** @internal */
  protected begin(phase: Phase, round: number): void {
    this.assertOpen();
    this.failures.forgetHeard();
    this.phase = phase;
    this.leftInRound = round;
    if (!this.draining) this.requestDrain();
  }

  private mayRunNext(): boolean {
    return this.phase === "started" ? this.queue.size > 0 : this.leftInRound > 0;
  }

  private requestDrain(): void {
    if (this.mayRunNext()) {
      this.draining = true;
      void resolved.then(this.resume);
    } else if (this.phase === "closed") {
      this.queue.shift();
      this.assertOpen();
    }
  }

  // One microtask starts the loop, which then runs task after task: a microtask for each would halve the rate.
  private drain(): void {
    while (this.mayRunNext()) {
      if (!this.slice.allowsMore()) return;
      if (this.leftInRound > 0) this.leftInRound--;
      try {
        const outcome = this.queue.shift()!();
        if (outcome !== undefined && isThenable(outcome)) this.track(outcome);
      } catch (error) {
        this.fail(error);
      }
    }
    this.draining = false;
    this.progress++;
    if (this.sleepers.length > 0) this.wakeSleepers();
  }

  private wakeSleepers(): void {
    for (const wake of this.sleepers.splice(0)) wake();
  }

  private within(timeoutMs: number, wait: Promise<void>): Promise<void> {
    if (timeoutMs > LONGEST_DELAY_MS) return wait;
    let timer: NodeJS.Timeout | undefined;
    const timeout = new Promise<never>((_, reject) => {
      const message = `${this.constructor.name} did not finish within ${timeoutMs} ms`;
      timer = setTimeout(() => reject(new ComponentError("TIMEOUT", message)), timeoutMs);
    });
    return Promise.race([wait, timeout]).finally(() => clearTimeout(timer));
  }
}
