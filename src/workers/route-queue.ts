import { performance } from "node:perf_hooks";
import { fromWire } from "../codec/from-wire.js";
import type { Wire } from "../codec/wire.js";
import type { Services } from "../engine/core/services.js";
import { openRoute, type RouteHost, type RouteRunner } from "../engine/route-runner.js";
import type { FlowError } from "../errors/flow-error.js";
import type { Program } from "../flow/program.js";
import { NO_SLOT, type Board } from "./board.js";
import type { Outbox } from "./outbox.js";
import { FIELDS_PER_CALL, Outcome, refusalError, type CallTerms } from "./protocol.js";

export interface Batch {
  readonly calls: Wire[];
  readonly attached: readonly unknown[];
  /** The position in `calls` of the next one to start, and the terms of the one before it. */
  at: number;
  terms: CallTerms | null;
}

/** What the routes of one run share on a worker. */
export interface RouteOwner {
  readonly program: Program;
  readonly services: Services;
  readonly outbox: Outbox;
  readonly board: Board | undefined;
  params(): unknown;
  /** Sees to it that the outbox is sent, and that calls start if they can. */
  wake(): void;
}

/** The batches of one route that this worker has been sent. It gives their calls to the engine, and reports on each. */
export class RouteQueue implements RouteHost {
  readonly batches: Batch[] = [];
  /** The slots of calls that have started and not ended, apart from the one that is starting. */
  readonly waiting = new Set<number>();
  width = Infinity;
  readonly services: Services;
  /** Slots of calls that were aborted before they started. */
  private readonly unwanted = new Set<number>();
  private readonly runner: RouteRunner;
  private starting = NO_SLOT;

  constructor(
    readonly steps: readonly number[],
    private readonly owner: RouteOwner,
  ) {
    this.services = owner.services;
    this.runner = openRoute(owner.program, steps, this);
  }

  get canStart(): boolean {
    return this.batches.length > 0 && this.waiting.size < this.width;
  }

  /** Starts calls of the batch until that time, and returns how many. */
  startCalls(batch: Batch, until: number): number {
    const { outbox, board } = this.owner;
    const { calls, attached } = batch;
    let started = 0;
    while (
      batch.at < calls.length &&
      this.waiting.size < this.width &&
      !outbox.isFull &&
      (started === 0 || performance.now() <= until)
    ) {
      const { at } = batch;
      const slot = calls[at] as number;
      if (calls[at + 2] !== null) batch.terms = fromWire(calls[at + 2], attached) as CallTerms;
      batch.at += FIELDS_PER_CALL;
      if ((this.unwanted.size > 0 && this.unwanted.delete(slot)) || board?.start(slot) === false) {
        outbox.report(slot, Outcome.skipped);
        continue;
      }
      this.start(slot, calls[at + 1] as number, batch.terms!, calls[at + 3], attached);
      started++;
    }
    return started;
  }

  private start(slot: number, index: number, terms: CallTerms, wire: Wire, attached: readonly unknown[]): void {
    const { outbox, board } = this.owner;
    let value;
    this.starting = slot;
    try {
      value = fromWire(wire, attached);
    } catch (unreadable) {
      return this.failed(slot, 0, refusalError("input", unreadable));
    }
    if (terms.reportsStart) outbox.report(slot, Outcome.started);
    if (terms.timeoutMs > 0) board?.setTimeout(slot, terms.timeoutMs);
    if (board) board.running = slot;
    this.runner.start(slot, index, terms, value);
    if (board) board.running = NO_SLOT;
    if (this.starting === slot) this.waiting.add(slot);
    this.starting = NO_SLOT;
  }

  abort(slots: ReadonlySet<number>, reason: FlowError): void {
    for (const slot of slots) if (this.waiting.has(slot)) this.runner.abort(slot, reason);
    for (const { calls, at: next } of this.batches) {
      for (let at = next; at < calls.length; at += FIELDS_PER_CALL) {
        if (slots.has(calls[at] as number)) this.unwanted.add(calls[at] as number);
      }
    }
  }

  resolved(slot: number, value: unknown): void {
    try {
      this.owner.outbox.resolve(slot, this.steps[0], value);
    } catch (refusal) {
      throw refusalError("result", refusal);
    }
    this.ended(slot);
  }

  refusalOf(result: unknown): FlowError | undefined {
    const refusal = this.owner.outbox.refusalOf(result);
    return refusal === undefined ? undefined : refusalError("result", refusal);
  }

  dropped(slot: number, offset: number): void {
    this.owner.outbox.report(slot, Outcome.dropped, offset);
    this.ended(slot);
  }

  failed(slot: number, offset: number, error: unknown): void {
    this.owner.outbox.fail(slot, offset, error);
    this.ended(slot);
  }

  timedOut(slot: number): void {
    this.owner.outbox.report(slot, Outcome.timedOut);
    this.ended(slot);
  }

  idles(slot: number): void {
    this.owner.outbox.report(slot, Outcome.idle);
    this.owner.wake();
  }

  timed(site: number, ms: number): void {
    this.owner.outbox.addTiming(site, ms);
  }

  params(): unknown {
    return this.owner.params();
  }

  private ended(slot: number): void {
    const { board } = this.owner;
    board?.finish(slot);
    board?.clearTimeout(slot);
    if (this.starting === slot) this.starting = NO_SLOT;
    else if (this.waiting.delete(slot)) this.owner.wake();
  }
}
