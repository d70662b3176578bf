import { randomUUID } from "node:crypto";
import type { Job } from "bullmq";
import type { BatchConsumer } from "../batch-queue.js";
import type { Announcement, BatchJob } from "../protocol.js";
import { Relay, type Workshop } from "./relay.js";

interface Held {
  readonly id: string;
  readonly token: string;
  readonly relay: Relay;
}

/** Takes one run's jobs from BullMQ while this worker has room for them, and holds their leases until they are done. */
export class Intake {
  private aborts: Announcement["aborts"] = new Map();
  /** Jobs with calls under way, and those of them whose lease stands. */
  private readonly held = new Set<Held>();
  private readonly leased = new Set<Held>();
  private readonly handling = new Set<Promise<void>>();
  private readonly fetching: Promise<void>;
  private state: "open" | "draining" | "closed" = "open";

  constructor(
    private readonly shop: Workshop,
    private readonly consumer: BatchConsumer,
    private readonly onError: (error: unknown) => void,
  ) {
    this.fetching = this.fetch().catch((error) => this.fail(error));
  }

  setAborts(aborts: Announcement["aborts"]): void {
    this.aborts = aborts;
    if (aborts.size > 0) for (const { id, relay } of this.held) relay.abort(aborts.get(id) ?? []);
  }

  async renewLeases(): Promise<void> {
    const jobs = [...this.leased];
    if (jobs.length === 0) return;
    const ids = jobs.map(({ id }) => id);
    const tokens = jobs.map(({ token }) => token);
    const lost = new Set(await this.consumer.worker.extendJobLocks(ids, tokens, this.consumer.leaseMs));
    for (const job of jobs) {
      if (!lost.has(job.id) || !this.leased.delete(job)) continue;
      job.relay.disown();
      this.shop.reporter.note({ kind: "returned", job: job.id });
    }
  }

  /** Takes no more jobs, and resolves when those that it has are done and reported. */
  async drain(): Promise<void> {
    if (this.state === "open") this.state = "draining";
    this.shop.capacity.changed.ring();
    await this.fetching;
    await Promise.all(this.handling);
  }

  /** Drops everything. The threads must have been told to close. */
  async close(): Promise<void> {
    this.state = "closed";
    for (const { relay } of this.held) relay.abandon();
    this.shop.capacity.changed.ring();
    await this.consumer.close();
  }

  private async fetch(): Promise<void> {
    const { capacity, threads } = this.shop;
    await this.consumer.worker.startStalledCheckTimer();
    for (;;) {
      await capacity.changed.until(() => this.state !== "open" || (capacity.hasRoom && threads.isHungry));
      if (this.state !== "open") return;
      const token = randomUUID();
      const job = (await this.consumer.worker.getNextJob(token)) as Job<BatchJob> | undefined;
      if (job) await this.take(job, token);
    }
  }

  /** Resolves once the job's calls count against this worker's room. */
  private take(job: Job<BatchJob>, token: string): Promise<void> {
    return new Promise((counted) => {
      const handling = this.handle(job, token, counted)
        .catch((error) => this.fail(error))
        .finally(() => (this.handling.delete(handling), counted()));
      this.handling.add(handling);
    });
  }

  private async handle(job: Job<BatchJob>, token: string, counted: () => void): Promise<void> {
    const { reporter } = this.shop;
    const batch = await this.consumer.takeBatch(job);
    if (this.state === "closed") return;
    if (job.stalledCounter > 0) reporter.note({ kind: "stalled", job: job.id! });
    else if (batch) await this.perform(job, batch, token, counted);
    else reporter.note({ kind: "returned", job: job.id! });
    // A job is completed only once its outcomes are safe: a death in between must leave it to stall.
    await reporter.delivered();
    // If the lease has just run out, the job stalls, and the coordinator finds nothing left of it.
    if ((this.state as string) !== "closed") await job.moveToCompleted(null, token, false).catch(() => {});
  }

  private async perform(
    { id, data }: Job<BatchJob>,
    batch: Uint8Array,
    token: string,
    counted: () => void,
  ): Promise<void> {
    const { capacity, reporter } = this.shop;
    const job = { id: id!, token, relay: new Relay(this.shop, id!, batch) };
    this.held.add(job);
    this.leased.add(job);
    job.relay.abort(this.aborts.get(job.id) ?? []);
    await capacity.enter(data.alone);
    reporter.note({ kind: "taken", job: job.id });
    // If a suspect kills this process, the coordinator must know that it had started, and the one before it had ended.
    if (data.alone) await reporter.delivered();
    job.relay.start();
    counted();
    await job.relay.finished;
    await reporter.delivered();
    this.held.delete(job);
    this.leased.delete(job);
    capacity.leave();
  }

  private fail(error: unknown): void {
    if (this.state !== "closed") this.onError(error);
  }
}
