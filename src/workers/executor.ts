import { performance } from "node:perf_hooks";
import { unpackMessage, type Message } from "../codec/codec.js";
import { fromWire } from "../codec/from-wire.js";
import type { CodecMode } from "../codec/types.js";
import { Services } from "../engine/core/services.js";
import { FlowError } from "../errors/flow-error.js";
import type { Program } from "../flow/program.js";
import type { Board } from "./board.js";
import { Outbox } from "./outbox.js";
import type { Request } from "./protocol.js";
import { RouteQueue, type RouteOwner } from "./route-queue.js";

/** After this long a worker sends what it has, and lets timers, I/O and aborts in. */
const REPLY_EVERY_MS = { alone: 15, whileCallsWait: 2 };

export interface ExecutorOptions {
  readonly program: Program;
  readonly mode: CodecMode;
  /** Gives the run's input. Called only if a step asks for it. */
  readonly params: () => unknown;
  readonly send: (message: Message) => void;
  readonly board?: Board;
}

/** The worker's end of a `Link`: has the engine run the batches that it is sent, and replies. It knows no transport. */
export class Executor implements RouteOwner {
  readonly program: Program;
  readonly board: Board | undefined;
  readonly params: () => unknown;
  readonly outbox: Outbox;
  readonly services: Services;
  /** In the order in which they are next served. */
  private readonly routes: RouteQueue[] = [];
  private state: "idle" | "busy" | "closed" = "idle";

  constructor({ program, board, params, mode, send }: ExecutorOptions) {
    this.program = program;
    this.board = board;
    this.params = params;
    this.outbox = new Outbox(mode, send);
    this.services = new Services(params, (entry) => this.outbox.log(entry));
  }

  get usesResources(): boolean {
    return this.services.usesResources;
  }

  receive(message: Message): void {
    const request = unpackMessage(message) as Request;
    if (request.kind === "abort") {
      const [slots, reason] = [new Set(request.slots), fromWire(request.reason, message.attached) as FlowError];
      return this.routes.forEach((route) => route.abort(slots, reason));
    }
    let route = this.routes.find(({ steps }) => steps[0] === request.steps[0]);
    if (!route) this.routes.push((route = new RouteQueue(request.steps, this)));
    route.width = request.width;
    route.batches.push({ calls: request.calls, attached: message.attached, at: 0, terms: null });
    this.wake();
  }

  /** Aborts what is under way, closes the resources, and returns what went wrong with that. */
  close(): Promise<FlowError[]> {
    this.state = "closed";
    const reason = new FlowError("CANCELLED", "the run has ended");
    for (const route of this.routes) route.abort(new Set(route.waiting), reason);
    return this.services.close();
  }

  wake(): void {
    if (this.state !== "idle") return;
    this.state = "busy";
    setImmediate(() => void this.work());
  }

  /** One stretch of work. It ends with a batch, so that no result waits behind the calls of the next one. */
  private async work(): Promise<void> {
    const { outbox } = this;
    outbox.flush();
    const callsWait = this.routes.some(({ waiting }) => waiting.size > 0);
    const until = performance.now() + (callsWait ? REPLY_EVERY_MS.whileCallsWait : REPLY_EVERY_MS.alone);
    const route = this.nextRoute();
    let endsBatch = false;
    while (route?.canStart && !endsBatch && !this.isClosed && !outbox.isFull) {
      const [batch] = route.batches;
      const startedAt = performance.now();
      if (startedAt > until) break;
      const waitingBefore = route.waiting.size;
      const calls = route.startCalls(batch, until);
      // An async function that waits for nothing is as good as a synchronous one.
      if (route.waiting.size > waitingBefore) await promisesSettled();
      endsBatch = batch.at === batch.calls.length;
      if (endsBatch) route.batches.shift();
      const waiting = Math.max(0, route.waiting.size - waitingBefore);
      outbox.addSample({ route: route.steps[0], calls, waiting, ms: performance.now() - startedAt, endsBatch });
    }
    if (this.isClosed) return;
    outbox.flush();
    this.state = "idle";
    if (this.routes.some(({ canStart }) => canStart)) this.wake();
  }

  private get isClosed(): boolean {
    return this.state === "closed";
  }

  private nextRoute(): RouteQueue | undefined {
    const position = this.routes.findIndex(({ canStart }) => canStart);
    if (position === -1) return undefined;
    this.routes.push(...this.routes.splice(position, 1));
    return this.routes.at(-1);
  }
}

/** A tick that a microtask asks for comes once all microtasks have run, and before any timer or I/O. */
function promisesSettled(): Promise<void> {
  return new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
}
