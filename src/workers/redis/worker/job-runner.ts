import type { BatchConsumer, Lease } from "../batch-queue.js";
import type { Announcement } from "../protocol.js";
import { Relay, type RelayContext } from "./relay.js";

/** Takes one run's jobs from BullMQ while this worker has room for them, and holds their leases until they are done. */
export class JobRunner {
  /** Jobs with calls under way, and those of them whose lease stands. */
  private readonly held = new Map<Lease, Relay>();
  private readonly leased = new Set<Lease>();
  private readonly handling = new Set<Promise<void>>();
  private readonly fetching: Promise<void>;
  private state: "open" | "draining" | "closed" = "open";

  constructor(
    private readonly context: RelayContext,
    private readonly consumer: BatchConsumer,
    private announcement: Announcement,
    private readonly onError: (error: unknown) => void,
  ) {
    this.fetching = this.fetch().catch((error) => this.fail(error));
  }

  hear(announcement: Announcement): void {
    const { aborts } = (this.announcement = announcement);
    this.context.capacity.changed.notify();
    if (aborts.size > 0) for (const [{ id }, relay] of this.held) relay.abort(aborts.get(id) ?? []);
  }

  async renewLeases(): Promise<void> {
    const leases = [...this.leased];
    if (leases.length === 0) return;
    const lost = new Set(await this.consumer.renew(leases));
    for (const lease of leases) {
      if (!lost.has(lease.id) || !this.leased.delete(lease)) continue;
      this.held.get(lease)!.disown();
      this.context.reporter.note({ kind: "returned", job: lease.id });
    }
  }

  /** Takes no more jobs, and resolves when those that it has are done and reported. */
  async drain(): Promise<void> {
    if (this.state === "open") this.state = "draining";
    this.context.capacity.changed.notify();
    await this.fetching;
    await Promise.all(this.handling);
  }

  /** Drops everything. The threads must have been told to close. */
  async close(): Promise<void> {
    this.state = "closed";
    for (const relay of this.held.values()) relay.abandon();
    this.context.capacity.changed.notify();
    await this.consumer.close();
  }

  private async fetch(): Promise<void> {
    const { capacity, threads } = this.context;
    await this.consumer.watchForStalls();
    for (;;) {
      await capacity.changed.until(() => this.state !== "open" || (capacity.hasRoom && threads.isHungry));
      if (this.state !== "open") return;
      const { announcement } = this;
      const lease = await this.consumer.next(!announcement.announcesJobs);
      if (lease) await this.take(lease);
      else if (announcement.announcesJobs)
        await capacity.changed.until(() => this.state !== "open" || this.announcement !== announcement);
    }
  }

  /** Resolves once the job's calls count against this worker's room. */
  private take(lease: Lease): Promise<void> {
    return new Promise((counted) => {
      const handling = this.handle(lease, counted)
        .catch((error) => this.fail(error))
        .finally(() => {
          this.handling.delete(handling);
          counted();
        });
      this.handling.add(handling);
    });
  }

  private async handle(lease: Lease, counted: () => void): Promise<void> {
    const { reporter } = this.context;
    const { id, batch } = lease;
    if (this.state === "closed") return;
    if (typeof batch === "string") reporter.note({ kind: batch, job: id });
    else await this.perform(lease, new Relay(this.context, id, batch), counted);
    // A job is completed only once its outcomes are safe: a death in between must leave it to stall.
    await reporter.delivered();
    if ((this.state as string) !== "closed") await this.consumer.complete(lease);
  }

  private async perform(lease: Lease, relay: Relay, counted: () => void): Promise<void> {
    const { capacity, reporter } = this.context;
    this.held.set(lease, relay);
    this.leased.add(lease);
    relay.abort(this.announcement.aborts.get(lease.id) ?? []);
    await capacity.enter(lease.alone);
    reporter.note({ kind: "taken", job: lease.id });
    // If a suspect kills this process, the coordinator must know that it had started, and the one before it had ended.
    if (lease.alone) await reporter.delivered();
    relay.start();
    counted();
    await relay.finished;
    await reporter.delivered();
    this.held.delete(lease);
    this.leased.delete(lease);
    capacity.leave();
  }

  private fail(error: unknown): void {
    if (this.state !== "closed") this.onError(error);
  }
}
