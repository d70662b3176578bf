import { messageOfBytes, unpackMessage, type Message } from "../../../codec/codec.js";
import { fromWire } from "../../../codec/from-wire.js";
import type { CallOrigin, RemoteCall } from "../../../engine/core/remote.js";
import { FlowError } from "../../../errors/flow-error.js";
import type { Program, Site } from "../../../flow/program.js";
import type { Balancer } from "../../balancer.js";
import { MessageWriter } from "../../message-writer.js";
import { Outbox } from "../../outbox.js";
import { FIELDS_PER_CALL, MAX_BATCH_RESULT_BYTES, Outcome, refusalError } from "../../protocol.js";
import type { AbortRequest, BatchRequest, CallTerms, Reply } from "../../protocol.js";
import { oversize } from "../protocol.js";
import type { WaitingCall, Capacity } from "./capacity.js";
import type { Reporter } from "./reporter.js";

/** What the relays of one run share. */
export interface RelayContext {
  readonly program: Program;
  readonly threads: Balancer;
  readonly capacity: Capacity;
  readonly reporter: Reporter;
}

/** Takes the calls of one job to this worker's threads, and their outcomes to the reporter. */
export class Relay {
  /** Resolves when no call is under way any more. */
  readonly finished: Promise<void>;
  readonly steps: readonly Site[];
  /** By slot, which counts from 0 in a job. */
  private readonly calls: RelayedCall[] = [];
  private readonly outbox: Outbox;
  private open = 0;
  private bytesReported = 0;
  private abortsApplied = 0;
  private isSilenced = false;
  private finish!: () => void;

  constructor(
    readonly context: RelayContext,
    private readonly job: string,
    batch: Uint8Array,
  ) {
    this.finished = new Promise((resolve) => (this.finish = resolve));
    this.outbox = new Outbox("stored", (message) => this.report(message));
    const { steps, width, calls } = unpackMessage(messageOfBytes(batch)) as BatchRequest;
    this.steps = steps.map((id) => context.program.sites[id]);
    context.threads.limitWidth(this.steps, width);
    let terms!: CallTerms;
    for (let at = 0; at < calls.length; at += FIELDS_PER_CALL, this.open++) {
      const slot = calls[at] as number;
      if (calls[at + 2] !== null) terms = fromWire(calls[at + 2], []) as CallTerms;
      this.calls[slot] = new RelayedCall(this, slot, calls[at + 1] as number, terms, calls[at + 3]);
    }
  }

  start(): void {
    for (const call of this.calls) this.context.capacity.apply(call);
  }

  /** Takes all the abort requests that there have been for this job, and applies those that are new. */
  abort(requests: readonly Uint8Array[]): void {
    for (const bytes of requests.slice(this.abortsApplied)) {
      const { slots, reason: wire } = unpackMessage(messageOfBytes(bytes)) as AbortRequest;
      const reason = fromWire(wire, []);
      for (const slot of slots) this.calls[slot].abort(reason);
    }
    this.abortsApplied = Math.max(this.abortsApplied, requests.length);
  }

  /** The calls run elsewhere now. They are aborted here, and what they make of that must not pass for their outcome. */
  disown(): void {
    this.outbox.flush();
    this.isSilenced = true;
    const reason = new FlowError("CANCELLED", "the worker lost its lease, and the item runs elsewhere");
    for (const call of this.calls) call.abort(reason);
  }

  /** The threads have been closed, so no call will settle. */
  abandon(): void {
    this.isSilenced = true;
    // Those that wait go first, or they would be given the places of the others.
    for (const call of this.calls) if (call.state === "waiting") call.skip();
    for (const call of this.calls) if (call.state === "submitted") call.skip();
  }

  /** The outbox, if anyone still wants to hear. */
  write(): Outbox | undefined {
    if (this.isSilenced) return undefined;
    if (this.outbox.isFull) this.outbox.flush();
    this.context.reporter.collect(this.outbox);
    return this.outbox;
  }

  settled(): void {
    if (--this.open === 0) this.finish();
  }

  private report(message: Message): void {
    const refusal = oversize(message.bytes, "its result");
    const { bytes } = refusal ? withLastRefused(message, this.steps.length - 1, refusal) : message;
    this.context.reporter.note({ kind: "reply", job: this.job, reply: bytes });
    const wasWithinLimit = this.bytesReported <= MAX_BATCH_RESULT_BYTES;
    this.bytesReported += bytes.length;
    if (wasWithinLimit && this.bytesReported > MAX_BATCH_RESULT_BYTES) queueMicrotask(() => this.handBack());
  }

  /** The coordinator sends the calls that have not started again, when it has room for their results. */
  private handBack(): void {
    for (const call of this.calls) if (call.state === "waiting") call.skip();
    const submitted = new Set<RemoteCall>(this.calls.filter(({ state }) => state === "submitted"));
    for (const call of this.context.threads.withdraw((each) => submitted.has(each))) (call as RelayedCall).skip();
  }
}

function withLastRefused(message: Message, offset: number, refusal: FlowError): Message {
  const reply = unpackMessage(message) as Reply;
  const draft = new MessageWriter("stored");
  reply.outcomes.splice(-2, 2, Outcome.failed, [offset, draft.writer.writeLeniently(refusal)]);
  return draft.pack(reply);
}

class RelayedCall implements RemoteCall, WaitingCall {
  state: "waiting" | "submitted" | "settled" = "waiting";
  readonly steps: readonly Site[];
  readonly origin: CallOrigin;
  readonly divisible: boolean;
  /** The coordinator has already held back the calls that may. */
  readonly mayWait = false;
  readonly attempt: number;
  readonly timeoutMs: number;
  readonly reportsStart: boolean;
  private abortReason: unknown = undefined;

  constructor(
    private readonly relay: Relay,
    private readonly slot: number,
    readonly index: number,
    terms: CallTerms,
    /** A wire tree until the call starts. */
    public value: unknown,
  ) {
    this.steps = relay.steps;
    this.origin = terms.origin;
    this.divisible = terms.divisible;
    this.attempt = terms.attempt;
    this.timeoutMs = terms.timeoutMs;
    this.reportsStart = terms.reportsStart;
  }

  start(): boolean {
    if (this.state !== "waiting") return false;
    try {
      this.value = fromWire(this.value, []);
    } catch (unreadable) {
      this.reject(0, refusalError("input", unreadable));
      return false;
    }
    this.state = "submitted";
    this.relay.context.threads.submit(this);
    return true;
  }

  abort(reason: unknown): void {
    this.abortReason ??= reason;
    if (this.state === "waiting") this.skip();
    else if (this.state === "submitted") this.relay.context.threads.abort(this, reason);
  }

  skip(): void {
    this.relay.write()?.report(this.slot, Outcome.skipped);
    this.end();
  }

  started(): void {
    this.relay.write()?.report(this.slot, Outcome.started);
  }

  idles(): void {
    this.relay.write()?.report(this.slot, Outcome.idle);
  }

  resolve(value: unknown): void {
    try {
      this.relay.write()?.resolve(this.slot, this.steps[0].id, value);
    } catch (refusal) {
      return this.reject(this.steps.length - 1, refusalError("result", refusal));
    }
    this.end();
  }

  drop(offset: number): void {
    this.relay.write()?.report(this.slot, Outcome.dropped, offset);
    this.end();
  }

  reject(offset: number, error: unknown): void {
    // The coordinator has the reason itself, of which this is a copy.
    if (error !== undefined && error === this.abortReason) return this.skip();
    this.relay.write()?.fail(this.slot, offset, error);
    this.end();
  }

  private end(): void {
    const { state, relay } = this;
    this.state = "settled";
    if (state === "submitted") relay.context.capacity.release();
    relay.settled();
  }
}
