import type { RemoteCall } from "../engine/core/remote.js";
import { Queue } from "../support/queue.js";
import { MAX_BATCH_RESULT_BYTES, MESSAGE_BYTES, type WorkSample } from "./protocol.js";

/** One batch runs, one waits behind it, and one covers the time that the coordinator takes to answer. */
export const BATCHES_IN_FLIGHT = 3;
/** Past these, the coordinator's garbage collector costs more than larger batches save. */
const MAX_CALLS = { aMillisecond: 1024, aBatch: 4096, aWorker: 8192 };
/** What sending a batch costs, as a share of the time that a full one takes. */
const MESSAGE_COST = 1 / 20;
/** In a long job a batch's delay no longer shows, so batches grow to this share of the work done, up to a factor. */
const STRETCH = { share: 1 / 16, factor: 10 };
/** How many calls wait for I/O at once where the user has not said. */
export const USUAL_WIDTH = 64;
/** With more of its calls waiting than this, a route is bound by I/O, and larger batches would gain nothing. */
const MAX_WAITING_SHARE = 0.02;
/** The weight of the past in each running mean. */
const MEMORY = 0.75;

/** The calls that start at one step and have not been sent, and what such calls were measured to cost. */
export class Route {
  readonly id: number;
  /** How many calls make a full batch. 1 until one has been measured. */
  batchSize = 1;
  /** Submitted and not settled, wherever they are. */
  open = 0;
  /** A worker's time for one call, without what it spends waiting. */
  callMs = Infinity;
  /** The width that a coordinator on another machine allows. */
  maxWidth = Infinity;
  private readonly fresh = new Queue<RemoteCall>();
  /** Taken back from a worker. These go first, the oldest from the end, so that an ordered join holds few results. */
  private returned: RemoteCall[] = [];
  private isSorted = true;
  /** Those that said `mayWait` when their turn came. */
  private held: RemoteCall[] = [];
  private readonly past = { calls: 0, ms: 0, waiting: 0 };
  private totalMs = 0;
  /** Since batches were last taken back. */
  private largestBatch = 0;
  private inputBytes = 0;
  private resultBytes = 0;
  /** The most calls that were open, beyond the usual number, because `demand` asked for them. */
  private peakDemand = 0;
  /** The most calls that were open without this route having asked for them. */
  private unaskedPeak = USUAL_WIDTH;

  constructor(
    readonly steps: readonly number[],
    private readonly batchMs: number,
  ) {
    this.id = steps[0];
  }

  get queued(): number {
    return this.fresh.size + this.returned.length;
  }

  add(call: RemoteCall): void {
    this.fresh.push(call);
    if (++this.open - this.peakDemand > this.unaskedPeak) this.unaskedPeak = this.open - this.peakDemand;
  }

  putBack(call: RemoteCall): void {
    this.returned.push(call);
    this.isSorted = false;
  }

  take(): RemoteCall | undefined {
    if (!this.isSorted) this.returned.sort((a, b) => b.index - a.index);
    this.isSorted = true;
    for (;;) {
      const call = this.returned.pop() ?? this.fresh.shift();
      if (!call?.mayWait) return call;
      this.held.push(call);
    }
  }

  /** Queues the held calls that may wait no longer. */
  releaseHeld(): void {
    if (this.held.length > 0) this.held = this.held.filter((call) => call.mayWait || this.putBack(call));
  }

  /** Removes the queued calls that pass the test, and returns them. */
  extract(test: (call: RemoteCall) => boolean): RemoteCall[] {
    const extracted: RemoteCall[] = [];
    const stays = (call: RemoteCall): boolean => !test(call) || !extracted.push(call);
    this.held = this.held.filter(stays);
    this.returned = this.returned.filter(stays);
    for (let left = this.fresh.size; left > 0; left--) {
      const call = this.fresh.shift()!;
      if (stays(call)) this.fresh.push(call);
    }
    return extracted;
  }

  /** Few calls are split finer than their cost asks, so that every worker has one batch to run and one to follow. */
  shareOf(workers: number): number {
    const worthSending = Math.floor((this.batchMs * MESSAGE_COST) / this.callMs);
    return Math.min(this.batchSize, Math.max(Math.ceil(this.open / (2 * workers)), worthSending));
  }

  /** Enough calls for the batches in flight and one that is filling, if batches are what limits the speed. */
  demand(workers: number): number {
    const { calls, waiting } = this.past;
    // Before the first measurement, and for calls that wait, it is enough that every worker has one.
    if (calls === 0 || waiting > calls * MAX_WAITING_SHARE) return Math.max(0, workers - USUAL_WIDTH);
    const demand = workers * Math.min((BATCHES_IN_FLIGHT + 1) * this.batchSize, MAX_CALLS.aWorker);
    this.peakDemand = Math.max(this.peakDemand, Math.min(demand, this.open - USUAL_WIDTH));
    return demand;
  }

  /**
   * How many calls one worker may have under way. Calls admitted to fill batches can turn out to wait for I/O, as when
   * a cache stops hitting, and must not then open thousands of connections.
   */
  width(workers: number): number {
    return this.peakDemand === 0 ? this.maxWidth : Math.ceil(this.unaskedPeak / workers);
  }

  recordSample({ calls, ms, waiting }: WorkSample): void {
    if (calls === 0) return;
    const { past } = this;
    past.calls = past.calls * MEMORY + calls;
    past.ms = past.ms * MEMORY + ms;
    past.waiting = past.waiting * MEMORY + waiting;
    this.totalMs += ms;
    this.callMs = past.ms / past.calls;
    this.resize();
  }

  recordBatch(calls: number, bytes: number): void {
    this.largestBatch = Math.max(this.largestBatch, calls);
    this.recordInput(bytes / calls);
  }

  recordInput(bytesEach: number): void {
    this.inputBytes = followPeak(this.inputBytes, bytesEach);
    this.resize();
  }

  /** Returns true if results have grown so much that the batches already sent should be taken back. */
  recordResult(bytesEach: number): boolean {
    this.resultBytes = followPeak(this.resultBytes, bytesEach);
    this.resize();
    const areTooLarge = this.largestBatch > 1 && this.largestBatch * this.resultBytes > MAX_BATCH_RESULT_BYTES;
    if (areTooLarge) this.largestBatch = 0;
    return areTooLarge;
  }

  private resize(): void {
    const targetMs = Math.min(Math.max(this.batchMs, this.totalMs * STRETCH.share), this.batchMs * STRETCH.factor);
    const byTime = Math.round(targetMs / this.callMs);
    const byBytes = Math.floor(MESSAGE_BYTES / Math.max(this.inputBytes, this.resultBytes, 1));
    this.batchSize = Math.max(1, Math.min(byTime, byBytes, MAX_CALLS.aMillisecond * this.batchMs, MAX_CALLS.aBatch));
  }
}

/** Rises at once and falls slowly: to guess too high costs a little speed, to guess too low costs memory. */
function followPeak(estimate: number, measured: number): number {
  return Math.max(measured, estimate * MEMORY + measured * (1 - MEMORY));
}
