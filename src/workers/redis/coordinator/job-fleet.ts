import { messageOfBytes } from "../../../codec/codec.js";
import type { RemoteCall } from "../../../engine/remote.js";
import type { Batcher } from "../../batcher.js";
import { Fleet } from "../../fleet.js";
import { Lane } from "../../lane.js";
import { BATCHES_IN_FLIGHT, type Route } from "../../route.js";
import type { Transport } from "../../transport.js";
import { oversize, type Announcement, type Note, type Report } from "../protocol.js";
import type { Counter, Ticket } from "./ticket.js";

/** The queue, as far as the fleet needs it. */
export interface JobQueue extends Transport {
  readonly isOnline: boolean;
  post(jobId: string, batch: Uint8Array, alone: boolean): void;
  fail(error: unknown): void;
  /** Resolves to whether the job was removed before a worker had it. */
  withdraw(jobId: string): Promise<boolean>;
  announceSoon(): void;
}

/**
 * A fleet in which workers choose their work: each batch has a lane of its own, and is one job in a common queue.
 * A lane ends with its last call, or when it is given up. No job id or slot is used twice, so an outcome that comes
 * late or again finds no call, and that is what keeps results exact whatever is delivered.
 */
export class JobFleet extends Fleet implements Counter {
  private readonly byJob = new Map<string, Lane>();
  /** Jobs that no worker has taken, by route. */
  private readonly queued = new Map<Route | undefined, number>();
  private readonly aborting = new Set<Ticket>();
  private readonly mourned = new Set<string>();
  /** Reads what belongs to no job. */
  private readonly news: Lane;
  /** The next lane. One whose calls were all refused is still blank, and is offered again. */
  private blank: Lane;

  constructor(
    private readonly queue: JobQueue,
    private readonly batcher: Batcher,
  ) {
    super(queue, batcher);
    this.news = new Lane(this.queue, this.batcher);
    this.blank = new Lane(this.queue, this.batcher);
  }

  get aborts(): Announcement["aborts"] {
    return new Map([...this.aborting].map(({ id, aborts }) => [id, aborts]));
  }

  override laneFor(route: Route | undefined): Lane | undefined {
    const { workers, maxBatch = Infinity } = this.queue;
    // While a job waits for each thread, calls lose nothing by waiting here until they fill a batch.
    // Until a call has been measured, nobody knows how many make one.
    const isFull = route && route.callMs !== Infinity && route.queued >= Math.min(route.batchSize, maxBatch);
    if ((this.queued.get(route) ?? 0) >= workers * (isFull ? BATCHES_IN_FLIGHT : 1)) return undefined;
    ticketOf(this.blank).route = route;
    this.blank.state = "open";
    return this.blank;
  }

  override emptyLane(): Lane | undefined {
    return this.laneFor(undefined);
  }

  override endTrials(): void {}

  override takeBackForIdle(): RemoteCall[] {
    return [];
  }

  override abort(calls: ReadonlySet<RemoteCall>, reasons: ReadonlyMap<RemoteCall, unknown>): RemoteCall[] {
    super.abort(calls, reasons);
    for (const ticket of this.aborting) {
      const lane = this.byJob.get(ticket.id)!;
      if (!lane.calls.every((call) => !call || reasons.has(call))) continue;
      // With no server, there is no answer to wait for.
      if (!this.queue.isOnline) queueMicrotask(() => this.recall(lane));
      else if (ticket.state === "queued")
        void this.queue.withdraw(ticket.id).then((removed) => removed && this.recall(lane));
    }
    return [];
  }

  override remove(lane: Lane): void {
    const ticket = ticketOf(lane);
    super.remove(lane);
    this.leaveQueue(ticket);
    this.byJob.delete(ticket.id);
    this.aborting.delete(ticket);
  }

  post(ticket: Ticket, batch: Uint8Array): void {
    const refusal = oversize(batch, "an input", this.blank.calls[0]!.steps[0].address);
    this.lanes.push(this.blank);
    this.byJob.set(ticket.id, this.blank);
    this.blank = new Lane(this.queue, this.batcher);
    this.queued.set(ticket.route, (this.queued.get(ticket.route) ?? 0) + 1);
    if (refusal) queueMicrotask(() => this.queue.fail(refusal));
    else this.queue.post(ticket.id, batch, ticket.route === undefined);
  }

  aborted(ticket: Ticket): void {
    this.aborting.add(ticket);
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
    this.batcher.replied();
    for (const call of this.lanes.flatMap(({ calls }) => calls)) call?.demandRose?.();
  }

  /** Gives up every job, for a new term. */
  recallAll(): void {
    for (const lane of [...this.lanes]) this.recall(lane);
  }

  private hearOfJob(lane: Lane, note: Note, worker: string): void {
    const ticket = ticketOf(lane);
    if (note.kind === "returned") return this.recall(lane);
    if (note.kind === "stalled") return this.stalled(lane, ticket);
    this.leaveQueue(ticket);
    ticket.worker = worker;
    if (note.kind === "taken") return this.batcher.replied();
    lane.receive(messageOfBytes(note.reply!));
    if (lane.state !== "gone" && !lane.calls.some(Boolean)) this.remove(lane);
  }

  private stalled(lane: Lane, { route, state, worker }: Ticket): void {
    // A suspect starts only after its "taken" is in Redis. Until then it waits, perhaps behind the real culprit.
    if (route === undefined && state !== "taken") return this.recall(lane);
    const isNews = worker === undefined ? this.mourned.size === 0 : !this.mourned.has(worker);
    this.mourned.add(worker ?? "");
    this.batcher.lost(lane, `${worker ? `(${worker}) ` : ""}stopped answering`, undefined, isNews);
  }

  private recall(lane: Lane): void {
    if (lane.state !== "gone") this.batcher.recall(lane);
  }

  private leaveQueue(ticket: Ticket): void {
    if (ticket.state === "queued") this.queued.set(ticket.route, this.queued.get(ticket.route)! - 1);
    ticket.state = "taken";
  }
}

function ticketOf(lane: Lane): Ticket {
  return lane.link as Ticket;
}
