import { preview } from "../../errors/message.js";
import { isThenable } from "../../support/thenable.js";
import { invalid } from "../arguments.js";
import type { Scheduler, Task } from "../component.js";
import { type Claim, claim, type Permit } from "../resources/ledger.js";
import { Quota, type QuotaLimits } from "../resources/quota.js";
import { QueueScheduler, type SchedulerOptions } from "./queue-scheduler.js";
import { SequentialScheduler } from "./sequential-scheduler.js";

/** Options of a {@link ResourceScheduler}. */
export interface ResourceSchedulerOptions<Name extends string> extends SchedulerOptions {
  /** The limits of each resource. A number is how much of it may be held at once. */
  readonly resources: Readonly<Record<Name, number | QuotaLimits>>;
}

/** How much of each resource a task holds while it runs. */
export type Needs<Name extends string> = Readonly<Partial<Record<Name, number>>>;

/**
 * Runs a task only when all that it needs can be claimed, and frees that when the task ends. Tasks that need the same
 * resource go first in, first out; one that waits does not hold up those that need something else.
 */
export class ResourceScheduler<Name extends string = string> extends QueueScheduler {
  private readonly quotas = new Map<string, Quota>();
  /** The permit of each task that has yet to run, oldest first, with what would ask for it again. */
  private readonly waiting = new Map<Permit, Task>();
  /** Runs tasks that had to wait, so that a long chain of releases still yields to timers. */
  private readonly granted = new SequentialScheduler();

  constructor(options: ResourceSchedulerOptions<Name>) {
    super(options);
    this.granted.start();
    if (!options?.resources) throw invalid("resources", "an object such as { database: 4 }", options?.resources);
    for (const [name, limits] of Object.entries<number | QuotaLimits>(options.resources)) {
      this.quotas.set(name, new Quota(typeof limits === "object" ? limits : { concurrency: limits }));
    }
  }

  /** Queues `task`. Throws if it needs an unknown resource, or more of one than there is. */
  override schedule(task: Task, needs?: Needs<Name>): void {
    this.scheduleClaiming(task, this.claimsFor(needs));
  }

  /** A scheduler for components, each turn of which holds `needs`. */
  using(needs: Needs<Name>): Scheduler {
    const claims = this.claimsFor(needs);
    return { schedule: (task) => this.scheduleClaiming(task, claims) };
  }

  /** Grants none of a resource for `ms` milliseconds, as a `Retry-After` header asks. */
  pause(resource: Name, ms: number): void {
    this.quotaNamed(resource).pause(ms);
  }

  /** @internal */
  protected override halt(): void {
    this.requeue(this.withdrawWaiting());
  }

  /** @internal */
  protected override dispose(): void {
    this.withdrawWaiting();
  }

  private quotaNamed(name: string): Quota {
    const quota = this.quotas.get(name);
    if (quota) return quota;
    throw invalid("A resource's name", `one of ${preview([...this.quotas.keys()])}`, name);
  }

  private claimsFor(needs: Needs<string> = {}): Claim[] {
    return Object.entries(needs).map(([name, cost = 0]) => {
      const quota = this.quotaNamed(name);
      if (!quota.fits(cost)) throw invalid(`The need for ${preview(name)}`, "a number from 0 up to its limit", cost);
      return { quota, cost };
    });
  }

  private scheduleClaiming(task: Task, claims: readonly Claim[]): void {
    if (typeof task !== "function") throw invalid("A task", "a function", task);
    const ask = (): void => {
      this.active++;
      const run = (): void => this.runGranted(task, permit);
      const permit = claim(claims, () => this.granted.schedule(run));
      this.waiting.set(permit, ask);
      if (!permit.granted) return;
      if (this.granted.isHoldingWork()) this.granted.schedule(run);
      else run();
    };
    super.schedule(ask);
  }

  private runGranted(task: Task, permit: Permit): void {
    if (!this.waiting.delete(permit)) return;
    // The error policy is applied before the release, so that a failure starts no waiting task.
    const end = (): void => {
      permit.release();
      this.finishOne();
    };
    const failed = (error: unknown): void => {
      this.fail(error);
      end();
    };
    let outcome: unknown;
    try {
      permit.start();
      outcome = task();
    } catch (error) {
      return failed(error);
    }
    if (isThenable(outcome)) Promise.resolve(outcome).then(end, failed);
    else end();
  }

  /** Newest first, because withdrawing an older claim could grant a newer one. */
  private withdrawWaiting(): Task[] {
    const entries = [...this.waiting];
    this.waiting.clear();
    this.active -= entries.length;
    for (const [permit] of entries.toReversed()) permit.release();
    return entries.map(([, ask]) => ask);
  }
}
