import { unpackMessage, type Message } from "../codec/codec.js";
import { fromWire } from "../codec/from-wire.js";
import type { Wire } from "../codec/wire.js";
import type { RemoteCall } from "../engine/core/remote.js";
import type { LogEntry } from "../flow/context.js";
import { CallState, clock, NO_SLOT, SLOTS } from "./board.js";
import { MessageWriter } from "./message-writer.js";
import { FIELDS_PER_CALL, MESSAGE_BYTES, Outcome, refusalError, type CallTerms, type Reply } from "./protocol.js";
import type { Request } from "./protocol.js";
import { BATCHES_IN_FLIGHT, type Route } from "./route.js";
import type { Link, LinkListener, Transport } from "./transport.js";

/** The share of a call's `timeoutMs` that other runs may take from it. */
const TOLERATED_LAG = 0.1;

/** What a proxy tells the balancer. */
export interface ProxyOwner {
  /** Comes before the reply's outcomes, so that calls which they set off are batched by the new figures. */
  measured(reply: Reply): void;
  log(entry: LogEntry): void;
  settle(call: RemoteCall, outcome: number, payload: unknown): void;
  /** Rejects the call, but not in this turn, which may be its own `submit`. */
  refuse(call: RemoteCall, error: unknown): void;
  /** Queues a call that the proxy has given up. */
  putBack(call: RemoteCall): void;
  replied(): void;
  lost(proxy: WorkerProxy, how: string, cause: unknown): void;
  recall(proxy: WorkerProxy, how?: string, cause?: unknown): void;
}

/** The coordinator's record of one worker: the calls that it holds, by slot. */
export class WorkerProxy implements LinkListener {
  readonly link: Link;
  /** A slot can be in use and have no call, once that was withdrawn or has timed out. */
  readonly calls: (RemoteCall | undefined)[] = [];
  /** Slots in use. */
  held = 0;
  /** Batches with calls that the worker has not yet started. */
  backlog = 0;
  /** Since when the worker has been expected to say something. `Infinity` while it starts up. */
  silentSince = Infinity;
  startMs = 0;
  /** Whether a function that timed out may still be running there. */
  hasStragglers = false;
  /** A proxy on trial holds one suspect and nothing else, so that another death has one possible cause. */
  state: "open" | "trial" | "gone" = "open";
  private readonly connectedAt = clock();
  private readonly lagWhenSent: number[] = [];
  private readonly freeSlots: number[] = [];
  private readonly backlogByRoute: number[] = [];

  constructor(
    private readonly transport: Transport,
    private readonly owner: ProxyOwner,
  ) {
    this.link = transport.connect(this);
  }

  get hasCalls(): boolean {
    return this.held > 0 && this.calls.some(Boolean);
  }

  get hasBegunCalls(): boolean {
    const hasBegun = (call: RemoteCall | undefined, slot: number): boolean => {
      const state = this.link.board?.stateOf(slot);
      return state === CallState.started || (state === CallState.finished && call !== undefined);
    };
    return this.held > 0 && this.calls.some(hasBegun);
  }

  accepts(route: Route): boolean {
    return this.state === "open" && this.held < SLOTS && (this.backlogByRoute[route.id] ?? 0) < BATCHES_IN_FLIGHT;
  }

  /** Sends up to `limit` calls from `source` as one batch. */
  send(route: Route, source: Pick<Route, "take">, limit: number): void {
    const draft = new MessageWriter(this.transport.mode, true);
    const calls: Wire[] = [];
    let last: CallTerms | undefined;
    const most = Math.min(limit, SLOTS - this.held, this.transport.maxBatch ?? limit);
    for (let room = most; room > 0 && draft.writer.size < MESSAGE_BYTES; room--) {
      const call = source.take();
      if (!call) break;
      const { origin, attempt, timeoutMs, reportsStart, divisible } = call;
      const isAlike =
        last?.origin === origin &&
        last.attempt === attempt &&
        last.timeoutMs === timeoutMs &&
        last.reportsStart === reportsStart &&
        last.divisible === divisible;
      try {
        const terms: CallTerms = isAlike ? last! : { origin, attempt, timeoutMs, reportsStart, divisible };
        const termsWire = isAlike ? null : draft.writer.write(terms, "terms");
        const value = draft.writer.write(call.value, "value");
        calls.push(this.hold(call), call.index, termsWire, value);
        last = terms;
      } catch (refusal) {
        this.owner.refuse(call, refusalError("input", refusal));
      }
    }
    if (calls.length === 0) return;
    route.recordBatch(calls.length / FIELDS_PER_CALL, draft.writer.size);
    if (this.backlog++ === 0 && this.silentSince !== Infinity) this.silentSince = clock();
    this.backlogByRoute[route.id] = (this.backlogByRoute[route.id] ?? 0) + 1;
    this.post({ kind: "batch", steps: route.steps, width: route.width(this.transport.workers), calls }, draft);
  }

  abort(slots: readonly number[], reason: unknown): void {
    const draft = new MessageWriter(this.transport.mode);
    this.post({ kind: "abort", slots, reason: draft.writer.writeLeniently(reason) }, draft);
  }

  /** Takes the call back, unless it has started. */
  withdraw(slot: number): RemoteCall | undefined {
    return this.calls[slot] && this.link.board?.withdraw(slot) ? this.detach(slot) : undefined;
  }

  withdrawWhere(test: (call: RemoteCall) => boolean): RemoteCall[] {
    return this.calls.flatMap((call, slot) => (call && test(call) && this.withdraw(slot)) || []);
  }

  /** Forgets the call, so that its outcome goes nowhere. The slot stays in use until that comes. */
  detach(slot: number): RemoteCall | undefined {
    const call = this.calls[slot];
    this.calls[slot] = undefined;
    return call;
  }

  /** The slots whose call is known to be in that state. */
  slotsThatAre(state: number): number[] {
    const { calls } = this;
    const { board } = this.link;
    const slots: number[] = [];
    for (let slot = 0; slot < calls.length; slot++) if (calls[slot] && board?.stateOf(slot) === state) slots.push(slot);
    return slots;
  }

  /** The slots of the calls that can have ended this worker, narrowed down as far as the board allows. */
  suspects(): number[] {
    const { board } = this.link;
    if (!board) return [...this.calls.keys()];
    if (board.running !== NO_SLOT) return [board.running];
    const started = this.slotsThatAre(CallState.started);
    return started.length > 0 ? started : this.slotsThatAre(CallState.finished);
  }

  /** Whether another run may have caused the call's timeout. The call then gets its time again, on a worker of its own. */
  wasHeldUp(slot: number, call = this.calls[slot]!): boolean {
    return (this.link.sharedLagMs ?? 0) - this.lagWhenSent[slot] > call.timeoutMs * TOLERATED_LAG;
  }

  ready(): void {
    this.silentSince = clock();
    this.startMs = this.silentSince - this.connectedAt;
  }

  sendAgain(): void {
    for (const call of this.withdrawWhere(() => true)) this.owner.putBack(call);
    this.owner.replied();
  }

  withdrawAll(): void {
    for (const slot of this.slotsThatAre(CallState.queued)) this.link.board!.withdraw(slot);
  }

  recall(): void {
    if (this.state !== "gone") this.owner.recall(this);
  }

  receive(message: Message): void {
    if (this.state === "gone") return;
    const { owner } = this;
    const { attached } = message;
    const reply = unpackMessage(message) as Reply;
    this.silentSince = clock();
    for (const { route, endsBatch } of reply.samples) {
      if (!endsBatch) continue;
      this.backlog--;
      this.backlogByRoute[route]--;
    }
    owner.measured(reply);
    for (const entry of reply.logs) owner.log(fromWire(entry, attached) as LogEntry);
    this.settleAll(reply.outcomes, attached);
    owner.replied();
  }

  lost(how: string, cause?: unknown, isOwnFault = true): void {
    if (this.state === "gone") return;
    if (isOwnFault) this.owner.lost(this, how, cause);
    else this.owner.recall(this, this.hasCalls ? `that runs share ${how}` : undefined, cause);
  }

  private settleAll(outcomes: readonly Wire[], attached: readonly unknown[]): void {
    let mustMove = false;
    for (let at = 0; at < outcomes.length && this.state !== "gone"; at += 3) {
      const slot = outcomes[at] as number;
      let outcome = outcomes[at + 1] as number;
      const call = this.calls[slot];
      if (outcome !== Outcome.started && outcome !== Outcome.idle) this.release(slot);
      if (outcome === Outcome.timedOut) this.hasStragglers = true;
      if (!call) continue;
      if (outcome === Outcome.timedOut && this.wasHeldUp(slot, call)) [outcome, mustMove] = [Outcome.skipped, true];
      let payload = outcomes[at + 2];
      try {
        if (outcome !== Outcome.failed) payload = fromWire(payload, attached);
        else payload = (payload as Wire[]).map((part) => fromWire(part, attached));
      } catch (unreadable) {
        outcome = Outcome.failed;
        payload = [call.steps.length - 1, refusalError("result", unreadable)];
      }
      this.owner.settle(call, outcome, payload);
    }
    if (mustMove) this.link.move!(true);
  }

  private hold(call: RemoteCall): number {
    const slot = this.freeSlots.pop() ?? this.calls.length;
    this.calls[slot] = call;
    this.held++;
    if (call.timeoutMs > 0) this.lagWhenSent[slot] = this.link.sharedLagMs ?? 0;
    this.link.board?.queue(slot);
    return slot;
  }

  private release(slot: number): void {
    this.calls[slot] = undefined;
    this.freeSlots.push(slot);
    this.held--;
  }

  private post(request: Request, draft: MessageWriter): void {
    this.link.send(draft.pack(request));
  }
}
