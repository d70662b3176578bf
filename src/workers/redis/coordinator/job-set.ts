import { messageOfBytes } from "../../../codec/codec.js";
import type { RemoteCall } from "../../../engine/core/remote.js";
import type { Balancer } from "../../balancer.js";
import { WorkerSet } from "../../worker-set.js";
import { WorkerProxy } from "../../worker-proxy.js";
import { BATCHES_IN_FLIGHT, type Route } from "../../route.js";
import type { Transport } from "../../transport.js";
import { oversize, type Announcement, type Note, type Report } from "../protocol.js";
import type { JobSink, JobLink } from "./job-link.js";

/** The queue, as far as the worker set needs it. */
export interface JobQueue extends Transport {
  readonly isOnline: boolean;
  post(jobId: string, batch: Uint8Array, alone: boolean): void;
  /** Resolves to whether the job was removed before a worker had it. */
  withdraw(jobId: string): Promise<boolean>;
  announceSoon(): void;
}

/**
 * A worker set in which workers choose their work: each batch has a proxy of its own, and is one job in a common queue.
 * A proxy ends with its last call, or when it is given up. No job id or slot is used twice, so an outcome that comes
 * late or again finds no call, and that is what keeps results exact whatever is delivered.
 */
export class JobSet extends WorkerSet implements JobSink {
  private readonly byJob = new Map<string, WorkerProxy>();
  /** Jobs that no worker has taken, by route. */
  private readonly queued = new Map<Route | undefined, number>();
  private readonly aborting = new Set<JobLink>();
  private readonly reportedLost = new Set<string>();
  /** Reads what belongs to no job. */
  private readonly news: WorkerProxy;
  /** The next proxy. One whose calls were all refused is still blank, and is offered again. */
  private blank: WorkerProxy;

  constructor(
    private readonly queue: JobQueue,
    private readonly balancer: Balancer,
  ) {
    super(queue, balancer);
    this.news = new WorkerProxy(this.queue, this.balancer);
    this.blank = new WorkerProxy(this.queue, this.balancer);
  }

  get aborts(): Announcement["aborts"] {
    return new Map([...this.aborting].map(({ id, aborts }) => [id, aborts]));
  }

  override proxyFor(route: Route | undefined): WorkerProxy | undefined {
    const { workers, maxBatch = Infinity } = this.queue;
    // While a job waits for each thread, calls lose nothing by waiting here until they fill a batch.
    // Until a call has been measured, nobody knows how many make one.
    const isFull = route && route.callMs !== Infinity && route.queued >= Math.min(route.batchSize, maxBatch);
    if ((this.queued.get(route) ?? 0) >= workers * (isFull ? BATCHES_IN_FLIGHT : 1)) return undefined;
    linkOf(this.blank).route = route;
    this.blank.state = "open";
    return this.blank;
  }

  override emptyProxy(): WorkerProxy | undefined {
    return this.proxyFor(undefined);
  }

  override endTrials(): void {}

  override takeBackForIdle(): RemoteCall[] {
    return [];
  }

  override abort(calls: ReadonlySet<RemoteCall>, reasons: ReadonlyMap<RemoteCall, unknown>): RemoteCall[] {
    super.abort(calls, reasons);
    for (const link of this.aborting) {
      const proxy = this.byJob.get(link.id)!;
      if (!proxy.calls.every((call) => !call || reasons.has(call))) continue;
      // With no server, there is no answer to wait for.
      if (!this.queue.isOnline) queueMicrotask(() => proxy.recall());
      else if (link.state === "queued") void this.queue.withdraw(link.id).then((removed) => removed && proxy.recall());
    }
    return [];
  }

  override remove(proxy: WorkerProxy): void {
    const link = linkOf(proxy);
    super.remove(proxy);
    this.leaveQueue(link);
    this.byJob.delete(link.id);
    this.aborting.delete(link);
  }

  post(link: JobLink, batch: Uint8Array): void {
    const proxy = this.blank;
    this.proxies.push(proxy);
    this.byJob.set(link.id, proxy);
    this.blank = new WorkerProxy(this.queue, this.balancer);
    this.queued.set(link.route, (this.queued.get(link.route) ?? 0) + 1);
    const refusal = oversize(batch, "its input");
    if (!refusal) return this.queue.post(link.id, batch, link.route === undefined);
    this.balancer.refuse(proxy.detach(proxy.calls.length - 1)!, refusal);
    queueMicrotask(() => proxy.recall());
  }

  aborted(link: JobLink): void {
    this.aborting.add(link);
    this.queue.announceSoon();
  }

  hear({ worker, notes }: Report): void {
    for (const note of notes) {
      if (note.kind === "news") this.news.receive(messageOfBytes(note.reply!));
      else if (this.byJob.has(note.job)) this.hearOfJob(this.byJob.get(note.job)!, note, worker);
    }
  }

  /** There is room for more jobs, and for more calls to fill them. */
  workerJoined(): void {
    this.balancer.replied();
    for (const call of this.proxies.flatMap(({ calls }) => calls)) call?.demandRose?.();
  }

  /** Gives up every job, for a new epoch. */
  recallAll(): void {
    for (const proxy of [...this.proxies]) proxy.recall();
  }

  private hearOfJob(proxy: WorkerProxy, note: Note, worker: string): void {
    const link = linkOf(proxy);
    if (note.kind === "returned") return proxy.recall();
    if (note.kind === "stalled") return this.stalled(proxy, link);
    this.leaveQueue(link);
    link.worker = worker;
    if (note.kind === "taken") return this.balancer.replied();
    proxy.receive(messageOfBytes(note.reply!));
    if (proxy.state !== "gone" && !proxy.calls.some(Boolean)) this.remove(proxy);
  }

  private stalled(proxy: WorkerProxy, { route, state, worker }: JobLink): void {
    // A suspect starts only after its "taken" is in Redis. Until then it waits, perhaps behind the real culprit.
    if (route === undefined && state !== "taken") return proxy.recall();
    const isNews = worker === undefined ? this.reportedLost.size === 0 : !this.reportedLost.has(worker);
    this.reportedLost.add(worker ?? "");
    this.balancer.lost(proxy, `${worker ? `(${worker}) ` : ""}stopped answering`, undefined, isNews);
  }

  private leaveQueue(link: JobLink): void {
    if (link.state === "queued") this.queued.set(link.route, this.queued.get(link.route)! - 1);
    link.state = "taken";
  }
}

function linkOf(proxy: WorkerProxy): JobLink {
  return proxy.link as JobLink;
}
