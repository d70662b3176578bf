import { randomBytes } from "node:crypto";
import type { Queue, Worker } from "bullmq";
import { CHANNEL, PROTOCOL, toText, type Announcement, type BatchJob, type ReportJob } from "../protocol.js";
import type { Server } from "../server.js";
import { TermStore } from "../term-store.js";

/** Reports are fetched this many at a time, so that the round trip to Redis does not set their rate. */
const REPORTS_AT_ONCE = 32;

/** The coordinator's side of one term: its two queues. */
export class Term {
  readonly id = randomBytes(8).toString("hex");
  readonly store: TermStore;
  params: "unwanted" | "wanted" | "stored" = "unwanted";
  private readonly batches: Queue<BatchJob, void, string, BatchJob, void, string>;
  private readonly reports: Worker<ReportJob>;

  constructor(
    private readonly server: Server,
    private readonly leaseMs: number,
    onReport: (report: ReportJob) => void,
  ) {
    this.store = new TermStore(server, this.id, leaseMs);
    this.batches = this.store.producer("batches");
    const process = ({ data }: { data: ReportJob }): Promise<void> => Promise.resolve(onReport(data));
    this.reports = this.store.consumer("reports", process, REPORTS_AT_ONCE);
  }

  async post(jobId: string, batch: Uint8Array, alone: boolean): Promise<void> {
    await this.batches.add("batch", { batch: toText(batch), alone }, { jobId });
  }

  /** Removes the job if no worker has it, and returns whether it did. */
  async withdraw(jobId: string): Promise<boolean> {
    // `remove` alone also succeeds for a job that is done, whose report is on its way.
    const state = await this.batches.getJobState(jobId);
    return state === "waiting" && (await this.batches.remove(jobId)) === 1;
  }

  async announce(aborts: Announcement["aborts"], hasEnded = false): Promise<void> {
    const { id: term, leaseMs } = this;
    const hasParams = this.params === "stored";
    const announcement: Announcement = { protocol: PROTOCOL, term, leaseMs, hasEnded, hasParams, aborts };
    await this.server.publish(CHANNEL.runs, announcement);
  }

  /** Stops at once whether or not Redis is there. Resolves once Redis has heard. */
  async end(): Promise<void> {
    await Promise.all([this.reports.close(true), this.batches.close()]);
    await this.store.erase();
    await this.announce(new Map(), true);
  }
}
