import { AsyncResource } from "node:async_hooks";
import { setImmediate as nextTurn, setTimeout as delay } from "node:timers/promises";
import { ServiceJournal, type ServedRecord } from "../../durable/journal/service-journal.js";
import { Admission } from "../../engine/core/admission.js";
import type { Frame } from "../../engine/core/frame.js";
import type { Run } from "../../engine/core/run.js";
import { Timer } from "../../engine/core/timer.js";
import { FlowInstance } from "../../engine/instance.js";
import { combine } from "../../errors/combine.js";
import { asFlowError, FlowError } from "../../errors/flow-error.js";
import { check, checkAddressesFit } from "../../flow/check.js";
import type { LogLevel } from "../../flow/context.js";
import type { Program } from "../../flow/program.js";
import { Queue } from "../../support/queue.js";
import { DAY_MS } from "../../support/time.js";
import { learnErrorClasses } from "../adapters.js";
import { Lifecycle, stateAfter } from "../lifecycle.js";
import { ServedFlow, type ServedFlowOwner } from "./served-flow.js";
import type { ServeOptions } from "./types.js";

/** This many flows may wait in memory for room. Any more wait on disk. */
const MAX_READY = 1024;
const WAKE_AT_ONCE = 256;
const ROWS_A_TURN = 2000;
/** Timers do not follow the wall clock when that is set, so it is looked at this often. Flows expire as often. */
const TICK_MS = 250;

/** What a function for a numeric option gets. Such an option holds for all flows, and so can depend on the input of none. */
const NO_INPUT = new Proxy(
  {},
  {
    get() {
      throw new Error("in a service this holds for all flows, so it cannot read the input. Give a number");
    },
  },
);

const SUSPENDED = new FlowError("CANCELLED", "the flow waits on disk");

/** One endless run: it decides which flows are in memory, and stores how each ends. */
export class Server extends Lifecycle implements ServedFlowOwner {
  store!: ServiceJournal;
  readonly inMemory = new Map<string, ServedFlow>();
  /** Called when a flow has ended, before that is committed. */
  onFlowEnded: (id: string, flow: ServedFlow) => void = () => {};
  /** Settles when the flows that a deploy has stranded are all marked so. */
  reviewed: Promise<void> = Promise.resolve();
  readonly closed: Promise<void>;
  /** The faults that ended it, if any. */
  readonly errors: FlowError[] = [];
  isOpen = true;
  private readonly ready = new Queue<ServedFlow>();
  /** Flows that wait in one part while they work in another. */
  private readonly partlyWaiting = new Set<ServedFlow>();
  private readonly admission: Admission;
  private readonly keepMs: number;
  private nextDue = 0;
  private batchesExpiredAt = 0;
  private timer: Timer | undefined = undefined;
  private timerDue = Infinity;
  private isPumping = false;
  private isStopped = false;
  private beginClosing!: () => void;

  constructor(program: Program, options: ServeOptions) {
    super(program, options, "service", new AsyncResource("millrace"), true);
    this.admission = new Admission(options.concurrency, this, undefined);
    this.keepMs = options.keepMs ?? 7 * DAY_MS;
    this.closed = new Promise<void>((resolve) => (this.beginClosing = resolve)).then(() => this.shutDown());
    this.closed.catch(() => {});
  }

  get run(): Run {
    return this.execution;
  }

  /** A resource is shared by all flows, so it gets the input of none. */
  params(): undefined {}

  *frames(): Generator<Frame> {
    for (const { instance } of this.inMemory.values()) yield* instance.frames();
  }

  say(level: LogLevel, message: string): void {
    this.log({ level, node: this.program.root.address, message });
  }

  async open(): Promise<void> {
    const { execution, options } = this;
    try {
      check(this.written);
      checkAddressesFit(this.program);
      refuseWhatNeverEnds(this.program);
      await learnErrorClasses(this.written, options);
      const store = (this.store = ServiceJournal.open(
        this.journalHost((error) => this.abort(error)),
        options.journal!,
      ));
      execution.recorder = store.journal;
      this.monitor!.continueFrom(store.journal.counts.settled, store.earlierStats);
      await this.connect(new FlowInstance(execution, () => undefined, { onResult() {}, onEnd() {} }), () => NO_INPUT);
      store.journal.start();
    } catch (cause) {
      this.abort(asFlowError(cause, "JOURNAL_FAILED"));
      return this.closed;
    }
    this.announce();
    for (const record of this.store.interrupted.splice(0)) this.add(record);
    this.reviewed = this.review();
    this.tick();
  }

  /** False while flows on disk are due, since a new one must not overtake them. */
  get hasRoomInMemory(): boolean {
    return this.ready.size < MAX_READY && this.nextDue > Date.now();
  }

  add(record: ServedRecord): void {
    const flow = new ServedFlow(this, record);
    this.inMemory.set(record.row.id, flow);
    this.ready.push(flow);
  }

  /** A flow on disk has become due at that time. */
  noteDue(time: number): void {
    this.nextDue = Math.min(this.nextDue, time);
    if (time < this.timerDue) this.setTimer();
  }

  /** A service can always be given another flow. */
  hasMore(): boolean {
    return true;
  }

  /** Starts flows while there is room. */
  pump(): void {
    if (this.isPumping || !this.isOpen) return;
    this.isPumping = true;
    this.run.queue.defer(() => {
      const { admission, ready } = this;
      let goesOn = true;
      while (this.isOpen && (goesOn = this.run.queue.allowsMore())) {
        if (admission.recall()) continue;
        if (!admission.hasRoom || (ready.size === 0 && !this.wakeDue())) break;
        const flow = ready.shift();
        if (flow && !flow.isDetached) flow.begin(admission);
      }
      this.isPumping = false;
      if (goesOn) admission.offerSpareShares();
      else this.pump();
    });
  }

  /** Returns whether it has taken any flows from the disk. */
  private wakeDue(): boolean {
    const { journal, flows } = this.store;
    const now = Date.now();
    if (this.nextDue > now) return false;
    const woken = journal.guard(() => {
      // One that is still closing its sources and collectors is woken when that is done.
      const rows = flows.dueBy(now, WAKE_AT_ONCE).filter(({ id }) => !this.inMemory.has(id));
      for (const record of rows.map((row) => this.store.wake(row))) if (record) this.add(record);
      this.nextDue = flows.nextDue();
      return rows.length > 0;
    });
    this.setTimer();
    return woken === true;
  }

  private setTimer(): void {
    const now = Date.now();
    // One that is due already is woken by the pump, as soon as there is room.
    const due = Math.min(this.nextDue > now ? this.nextDue : Infinity, now + TICK_MS);
    if (due >= this.timerDue || !this.isOpen) return;
    this.timer?.clear();
    this.timerDue = due;
    this.run.queue.runNow(() => (this.timer = new Timer(due - now, () => this.tick())));
  }

  private tick(): void {
    const { store } = this;
    this.timerDue = Infinity;
    this.run.queue.runNow(() => {
      for (const flow of this.partlyWaiting) this.suspendIfIdle(flow);
      const expired = store.journal.guard(() => store.expire(Date.now() - this.keepMs, ROWS_A_TURN));
      if (expired) store.journal.afterCommit(() => expired === ROWS_A_TURN && this.isOpen && this.tick());
      this.expireBatches();
      this.pump();
    });
    this.setTimer();
  }

  /** This reads them all, so it is done once a day. They get a day more than flows, which end after their batch is sent. */
  private expireBatches(): void {
    const now = Date.now();
    if (now - this.batchesExpiredAt < DAY_MS) return;
    this.batchesExpiredAt = now;
    this.store.journal.guard(() => this.store.expireBatches(now - this.keepMs - DAY_MS));
  }

  private async review(): Promise<void> {
    const { store } = this;
    for (let after: number | undefined = 0; this.isOpen; await nextTurn()) {
      const from: number = after;
      after = store.journal.guard(() => store.review(from, ROWS_A_TURN));
      this.noteDue(0);
      this.pump();
      if (after === undefined) return store.journal.requestExecution();
    }
  }

  onWait(flow: ServedFlow): void {
    this.partlyWaiting.add(flow);
    this.run.queue.defer(() => this.partlyWaiting.has(flow) && this.suspendIfIdle(flow));
  }

  private suspendIfIdle(flow: ServedFlow): void {
    const waits = flow.isDetached ? undefined : flow.onlyWaitsFor();
    if (waits || flow.isDetached || !flow.isWaiting) this.partlyWaiting.delete(flow);
    if (!waits) return;
    const due = this.store.journal.guard(() => this.store.suspend(flow.record, waits));
    this.detach(flow, SUSPENDED);
    this.noteDue(due ?? Infinity);
  }

  /** Stops what is left of a flow whose row has been written. */
  detach(flow: ServedFlow, reason: FlowError): void {
    flow.isDetached = true;
    if (flow.hasBegun) flow.instance.abort(reason);
    else this.inMemory.delete(flow.record.row.id);
  }

  onFlowEnd(flow: ServedFlow): void {
    const { store } = this;
    const { record, error } = flow;
    const { id } = record.row;
    if (this.inMemory.get(id) === flow) this.inMemory.delete(id);
    this.partlyWaiting.delete(flow);
    this.admission.release();
    if (!flow.isDetached) {
      store.journal.guard(() => (error ? store.fail(record, error) : store.succeed(record)));
      this.onFlowEnded(id, flow);
    }
    this.pump();
  }

  /** A fault of the service itself. Its flows stay as they were last committed. */
  abort(error: FlowError): void {
    if (!this.errors.includes(error)) this.errors.push(error);
    this.close();
    this.stop(error);
  }

  close(): void {
    this.isOpen = false;
    this.execution.isDraining = true;
    this.timer?.clear();
    this.beginClosing();
  }

  private stop(reason: FlowError): void {
    this.isStopped = true;
    for (const flow of [...this.inMemory.values()]) if (!flow.isDetached) this.detach(flow, reason);
  }

  private async shutDown(): Promise<void> {
    const onError = (error: FlowError): void => void this.errors.push(error);
    while (!this.isStopped && [...this.inMemory.values()].some(({ isInCall }) => isInCall)) await delay(2);
    this.stop(new FlowError("CANCELLED", "the service is closing"));
    while (this.inMemory.size > 0) await delay(2);
    await this.disconnect(onError);
    this.closeCache(onError);
    this.monitor!.stop(stateAfter(this.errors[0]));
    const store = this.store as ServiceJournal | undefined;
    store?.journal.close(() => store.journal.store.setMeta("error", this.errors[0]?.message));
    const error = this.errors.length > 0 ? combine(this.errors) : undefined;
    await this.observers.end(error);
    if (error) throw error;
  }
}

/** These are settled when a run ends, and a service's never does. */
function refuseWhatNeverEnds({ sites }: Program): void {
  for (const { behaviour, address: node } of sites) {
    const { limit = [], remember } = behaviour?.options ?? {};
    const refusal = (message: string): FlowError => new FlowError("INVALID_FLOW", message, { node });
    if ([limit].flat().some(({ options }) => options.total !== undefined))
      throw refusal("a limiter's total is a budget for one run, and a service never ends. Use a rate");
    if (remember) throw refusal("a service keeps the keys of distinct in its journal. Leave out remember");
  }
}
