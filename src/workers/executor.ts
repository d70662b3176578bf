import { performance } from "node:perf_hooks";
import { unpackMessage, type Message } from "../codec/codec.js";
import { fromWire } from "../codec/from-wire.js";
import type { Wire } from "../codec/wire.js";
import type { CodecMode } from "../codec/types.js";
import { Services } from "../engine/services.js";
import { FlowError } from "../errors/flow-error.js";
import type { Program, StepSite } from "../flow/program.js";
import { NO_SLOT, type Board } from "./board.js";
import { Job, type Bench } from "./job.js";
import { Outbox } from "./outbox.js";
import { FIELDS_PER_CALL, Outcome, refusalError } from "./protocol.js";
import type { AbortRequest, BatchRequest, CallTerms, Request } from "./protocol.js";

/** After this long a worker sends what it has, and lets timers, I/O and aborts in. */
const SLICE_MS = { alone: 15, whileCallsWait: 2 };
/** Of calls that take less than `CHEAP_MS`, one in `TIME_EVERY` is timed. */
const CHEAP_MS = 0.02;
const TIME_EVERY = 16;

export interface ExecutorOptions {
  readonly program: Program;
  readonly mode: CodecMode;
  /** Gives the run's input. Called only if a step asks for it. */
  readonly params: () => unknown;
  readonly send: (message: Message) => void;
  readonly board?: Board;
}

interface Batch {
  readonly calls: Wire[];
  readonly attached: readonly unknown[];
  /** The position in `calls` of the next one to start, and the terms of the one before it. */
  at: number;
  terms: CallTerms | null;
}

/** The batches of one route that this worker has been sent, and the calls from them that are under way. */
interface Station extends Bench {
  readonly batches: Batch[];
  readonly waiting: Map<number, Job>;
  width: number;
}

/** The worker's end of a `Link`: runs the batches that it is sent, and replies. It knows no transport. */
export class Executor {
  private readonly outbox: Outbox;
  private readonly services: Services;
  /** In the order in which they are next served. */
  private readonly stations: Station[] = [];
  /** Slots of calls that were aborted before they started. */
  private readonly unwanted = new Set<number>();
  private state: "idle" | "busy" | "closed" = "idle";

  constructor(private readonly options: ExecutorOptions) {
    this.outbox = new Outbox(options.mode, options.send);
    this.services = new Services(options.params, (entry) => this.outbox.log(entry));
  }

  get usesResources(): boolean {
    return this.services.isUsed;
  }

  receive(message: Message): void {
    const request = unpackMessage(message) as Request;
    if (request.kind === "abort") return this.abort(request, message.attached);
    const station = this.stationFor(request);
    station.width = request.width;
    station.batches.push({ calls: request.calls, attached: message.attached, at: 0, terms: null });
    this.wake();
  }

  /** Aborts what is under way, closes the resources, and returns what went wrong with that. */
  close(): Promise<FlowError[]> {
    this.state = "closed";
    const reason = new FlowError("CANCELLED", "the run has ended");
    for (const { waiting } of this.stations) for (const job of waiting.values()) job.abort(reason);
    return this.services.close();
  }

  private stationFor({ steps }: BatchRequest): Station {
    const known = this.stations.find((station) => station.steps[0].id === steps[0]);
    if (known) return known;
    const waiting = new Map<number, Job>();
    const station: Station = {
      steps: steps.map((id) => this.options.program.sites[id] as StepSite),
      services: this.services,
      outbox: this.outbox,
      board: this.options.board,
      batches: [],
      waiting,
      width: Infinity,
      waits: (job) => void waiting.set(job.slot, job),
      wake: () => this.wake(),
      ended: (job) => {
        waiting.delete(job.slot);
        this.wake();
      },
    };
    this.stations.push(station);
    return station;
  }

  private abort({ slots, reason: wire }: AbortRequest, attached: readonly unknown[]): void {
    const reason = fromWire(wire, attached);
    const aborted = new Set(slots);
    for (const { waiting, batches } of this.stations) {
      for (const slot of slots) waiting.get(slot)?.abort(reason);
      for (const { calls, at: next } of batches) {
        for (let at = next; at < calls.length; at += FIELDS_PER_CALL) {
          if (aborted.has(calls[at] as number)) this.unwanted.add(calls[at] as number);
        }
      }
    }
  }

  private wake(): void {
    if (this.state !== "idle") return;
    this.state = "busy";
    setImmediate(() => void this.work());
  }

  /** One slice of work. It ends with a batch, so that no result waits behind the calls of the next one. */
  private async work(): Promise<void> {
    const { outbox } = this;
    outbox.flush();
    const callsWait = this.stations.some(({ waiting }) => waiting.size > 0);
    const until = performance.now() + (callsWait ? SLICE_MS.whileCallsWait : SLICE_MS.alone);
    const station = this.nextStation();
    let endsBatch = false;
    while (station && !endsBatch && this.canStart(station) && !outbox.isFull) {
      const [batch] = station.batches;
      const startedAt = performance.now();
      if (startedAt > until) break;
      const waitingBefore = station.waiting.size;
      const calls = this.startCalls(station, batch, startedAt, until);
      // An async function that waits for nothing is as good as a synchronous one.
      if (station.waiting.size > waitingBefore) await promisesSettled();
      endsBatch = batch.at === batch.calls.length;
      if (endsBatch) station.batches.shift();
      const waiting = Math.max(0, station.waiting.size - waitingBefore);
      outbox.addStint({ route: station.steps[0].id, calls, waiting, ms: performance.now() - startedAt, endsBatch });
    }
    if (this.state === "closed") return;
    outbox.flush();
    this.state = "idle";
    if (this.stations.some((each) => this.canStart(each))) this.wake();
  }

  private canStart({ batches, waiting, width }: Station): boolean {
    return batches.length > 0 && waiting.size < width && this.state !== "closed";
  }

  private nextStation(): Station | undefined {
    const position = this.stations.findIndex((station) => this.canStart(station));
    if (position === -1) return undefined;
    this.stations.push(...this.stations.splice(position, 1));
    return this.stations.at(-1);
  }

  /** Returns how many it started. */
  private startCalls(station: Station, batch: Batch, startedAt: number, until: number): number {
    const { outbox, board, waiting, width } = station;
    const { calls, attached } = batch;
    let started = 0;
    let time = startedAt;
    let isCheap = false;
    while (batch.at < calls.length && time <= until && waiting.size < width && !outbox.isFull) {
      const { at } = batch;
      const slot = calls[at] as number;
      const wire = calls[at + 3];
      if (calls[at + 2] !== null) batch.terms = fromWire(calls[at + 2], attached) as CallTerms;
      batch.at += FIELDS_PER_CALL;
      if ((this.unwanted.size > 0 && this.unwanted.delete(slot)) || board?.start(slot) === false) {
        outbox.report(slot, Outcome.skipped);
        continue;
      }
      const job = new Job(station, slot, calls[at + 1] as number, batch.terms!, !isCheap || started % TIME_EVERY === 0);
      if (board) board.running = slot;
      try {
        job.start(fromWire(wire, attached));
      } catch (unreadable) {
        board?.finish(slot);
        outbox.fail(slot, 0, refusalError("input", unreadable));
      }
      if (board) board.running = NO_SLOT;
      started++;
      const before = time;
      time = performance.now();
      isCheap = time - before < CHEAP_MS;
    }
    return started;
  }
}

/** A tick that a microtask asks for comes once all microtasks have run, and before any timer or I/O. */
function promisesSettled(): Promise<void> {
  return new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
}
