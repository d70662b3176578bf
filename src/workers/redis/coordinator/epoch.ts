import { randomBytes } from "node:crypto";
import { BatchProducer } from "../batch-queue.js";
import { EPOCH_ID_LENGTH } from "../keys.js";
import { CHANNEL, PROTOCOL, type Announcement, type Manifest, type Presence, type Report } from "../protocol.js";
import { ReportReader } from "../reports.js";
import type { Server } from "../server.js";
import { EpochStore } from "../epoch-store.js";

/** A run with fewer jobs than this ends without any worker having opened a connection for it. */
const ANNOUNCED_JOBS = 8;

export interface EpochListener {
  readonly onReport: (report: Report) => void;
  readonly onPresence: (presence: Presence) => void;
  /** A new worker wants to hear of the runs. */
  readonly onRollCall: () => void;
  readonly onRefused: (error: unknown) => void;
}

/** The coordinator's side of one epoch. */
export class Epoch {
  readonly id = randomBytes(EPOCH_ID_LENGTH / 2).toString("hex");
  readonly store: EpochStore;
  readonly batches: BatchProducer;
  params: "unwanted" | "wanted" | "stored" = "unwanted";
  private readonly reports: ReportReader;
  private readonly subscriptions: readonly [channel: string, listener: (message: never) => void][];
  private begun: Promise<unknown> | undefined;
  private jobs = 0;
  private incarnation: string | undefined;

  constructor(
    private readonly server: Server,
    private readonly leaseMs: number,
    listener: EpochListener,
  ) {
    this.store = new EpochStore(server, this.id, leaseMs);
    this.batches = new BatchProducer(server, this.store.keys);
    this.reports = new ReportReader(server, this.store.keys.reports, listener.onReport, listener.onRefused);
    this.subscriptions = [
      [CHANNEL.rollCall, listener.onRollCall],
      [CHANNEL.presence(this.id), listener.onPresence],
      [CHANNEL.reports(this.id), this.reports.wake],
    ];
  }

  /** Resolves once the epoch can be announced. Jobs may be posted before that. */
  async begin(manifest: Manifest): Promise<void> {
    const { server } = this;
    const begun = Promise.all([
      server.incarnation(),
      this.store.begin(manifest),
      ...this.subscriptions.map((subscription) => server.channels.subscribe(...subscription)),
    ]);
    this.begun = begun;
    [this.incarnation] = await begun;
  }

  /** Resolves to whether workers must be told of the job by an announcement. */
  async post(jobId: string, batch: Uint8Array, alone: boolean): Promise<boolean> {
    const isAnnounced = this.jobs++ < ANNOUNCED_JOBS;
    await Promise.all([this.begun, this.batches.post(jobId, batch, alone)]);
    return isAnnounced;
  }

  /** The heartbeat. Gives the reason if the epoch cannot go on, to complete "Redis …". */
  async renew(): Promise<string | undefined> {
    // Word of a report can be missed.
    this.reports.wake();
    const [stood, incarnation] = await Promise.all([this.store.renew(), this.server.incarnation()]);
    if (incarnation !== this.incarnation) return "has restarted or failed over";
    return stood ? undefined : "no longer has this run";
  }

  async announce(aborts: Announcement["aborts"], hasEnded = false): Promise<void> {
    const { id: epoch, leaseMs } = this;
    const announcesJobs = this.jobs < ANNOUNCED_JOBS;
    const hasParams = this.params === "stored";
    const announcement: Announcement = {
      protocol: PROTOCOL,
      epoch,
      leaseMs,
      hasEnded,
      hasParams,
      announcesJobs,
      aborts,
    };
    await this.server.channels.publish(CHANNEL.runs, announcement);
  }

  /** Stops at once whether or not Redis is there. Resolves once Redis has heard. Workers are heard until `forget`. */
  async end(): Promise<void> {
    this.reports.close();
    await this.batches.close();
    await Promise.all([this.store.erase(), this.announce(new Map(), true)]);
  }

  forget(): void {
    for (const subscription of this.subscriptions) this.server.channels.unsubscribe(...subscription);
  }
}
