import { isDeepStrictEqual } from "node:util";
import { copy } from "../../codec/copy.js";
import { BasicComponent } from "../../components/basic-component.js";
import { defaultScheduler } from "../../components/schedulers/current.js";
import { PoolThread } from "../../components/threads/process-pool.js";
import { BUILT_INS } from "../algorithms/index.js";
import { GraphError } from "../errors.js";
import type { AnyGraph, Graph } from "../graph.js";
import type { AnyProcessor } from "../processor.js";
import { PROGRESS_MS } from "../runner.js";
import { filled, sharedInts } from "../shared-memory.js";
import { ownFile } from "../../support/own-file.js";
import type { Assignment, ProcessorSetup, Reply } from "./protocol.js";

interface ThreadOptions {
  readonly threads: number;
  readonly module: string | URL | undefined;
  readonly signal: AbortSignal | undefined;
}

/** A cycle with fewer active vertices than this, and a small part of the graph, costs less than a round trip. */
const FEW_VERTICES = 1024;
const SMALL_PART = 1 / 64;

/** What the threads write to. It can outlive them, so it lets go of the run, and its graph, when that ends. */
class Inbox extends BasicComponent<Reply> {
  constructor(public hear: ((reply: Reply) => void) | undefined) {
    super({ scheduler: defaultScheduler });
  }

  override processEvent(reply: Reply): void {
    this.hear?.(reply);
  }
}

/**
 * The threads of one run. Each gets the graph once, and then a state and some vertices in each cycle. They are shared
 * with no other run, because a cycle changes shared memory, and could not be repeated if that run ended a thread.
 */
export class ProcessorThreads {
  private readonly processor: AnyProcessor;
  private readonly options: ThreadOptions;
  private readonly setup: ProcessorSetup;
  private readonly inbox = new Inbox((reply) => this.hear(reply));
  private readonly threads: PoolThread<Assignment>[] = [];
  private readonly awaited = new Map<number, (state: object) => void>();
  /** Rejects the cycle under way. A failure between cycles is kept for the next. */
  private interrupt: ((error: unknown) => void) | undefined;
  private failure: { readonly error: unknown } | undefined;
  private lastOrder: { readonly given: Int32Array; readonly shared: Int32Array } | undefined;
  /** Whether the processor's state is still as `start` made it. */
  private untouched: boolean;

  constructor(processor: AnyProcessor, graph: AnyGraph, options: ThreadOptions) {
    const className = processor.constructor.name;
    const isBuiltIn = BUILT_INS.some((Class) => Class === processor.constructor);
    if (!isBuiltIn && options.module === undefined) {
      const message = `To run ${className} on threads, give the option module: the file that exports the class`;
      throw new GraphError("INVALID_OPTION", message);
    }
    const { configuration } = processor.freshCopy();
    const module = isBuiltIn ? undefined : String(options.module);
    this.processor = processor;
    this.options = options;
    this.untouched = processor.session === undefined;
    this.setup = { className, module, configuration, graph, visited: sharedInts(1), replyTo: this.inbox };
  }

  isWorthSending(vertices: Int32Array): boolean {
    return vertices.length > Math.min(FEW_VERTICES, this.setup.graph.vertexCount * SMALL_PART);
  }

  /** Has the workers visit these vertices, and leaves the outcome in the processor, whose stream is open. */
  async runCycle(vertices: Int32Array, onProgress: (visited: number) => void): Promise<void> {
    const { signal } = this.options;
    const { visited } = this.setup;
    signal?.throwIfAborted();
    if (this.failure) throw this.failure.error;
    visited[0] = 0;
    const abort = (): void => this.interrupt?.(signal?.reason);
    signal?.addEventListener("abort", abort);
    // The timer also keeps the process alive while only workers are busy.
    const timer = setInterval(() => {
      try {
        if (visited[0] < vertices.length) onProgress(Atomics.load(visited, 0));
      } catch (error) {
        this.interrupt?.(error);
      }
    }, PROGRESS_MS);
    try {
      await (this.canSplit() ? this.split(this.shared(vertices)) : this.sendWhole(this.shared(vertices)));
      this.untouched = false;
    } finally {
      clearInterval(timer);
      signal?.removeEventListener("abort", abort);
    }
  }

  private hear(reply: Reply): void {
    if ("state" in reply) return this.awaited.get(reply.slot)?.(reply.state);
    this.failure ??= reply;
    this.interrupt?.(reply.error);
  }

  async close(): Promise<void> {
    this.inbox.hear = undefined;
    await Promise.all(this.threads.map((thread) => thread.end()));
  }

  private canSplit(): boolean {
    const { processor } = this;
    if (processor.order !== "any" || !processor.merge) return false;
    if (processor.fork) return true;
    if (!this.untouched) return false;
    // Each thread will begin with `start`. If that holds more than nothing, merging would count it several times.
    const graph = this.setup.graph as Graph;
    const doubled = copy(processor.start(graph));
    processor.merge(doubled, processor.start(graph));
    return isDeepStrictEqual(doubled, processor.session!.state);
  }

  private async split(vertices: Int32Array): Promise<void> {
    const { processor } = this;
    const { graph, state } = processor.session!;
    const assignments = divide(vertices, this.options.threads, graph).map((share, slot) => {
      const part = processor.fork?.(state, { index: slot, vertices: share }, graph as Graph);
      return { slot, vertices: share, state: part, whole: false };
    });
    for (const part of await this.assign(assignments)) processor.merge!(state, part);
  }

  private async sendWhole(vertices: Int32Array): Promise<void> {
    const { processor } = this;
    const { graph, state: before } = processor.session!;
    const [state] = await this.assign([{ slot: 0, vertices, state: before, whole: true }]);
    processor.adopt({ graph, state });
  }

  private assign(assignments: readonly Assignment[]): Promise<object[]> {
    return new Promise((resolve, reject) => {
      this.interrupt = reject;
      Promise.all(assignments.map((assignment) => this.ask(assignment))).then(resolve, reject);
    });
  }

  private async ask(assignment: Assignment): Promise<object> {
    const { slot } = assignment;
    this.threads[slot] ??= new PoolThread(ownFile("processor.worker.js"), "host", this.setup, ({ error }) =>
      this.hear({ error }),
    );
    const host = await this.threads[slot].host;
    return new Promise((resolve) => {
      this.awaited.set(slot, resolve);
      host.enqueueEvent(assignment);
    });
  }

  /** An order is the same in every cycle, so it is copied to shared memory once. */
  private shared(given: Int32Array): Int32Array {
    if (given.buffer instanceof SharedArrayBuffer) return given;
    if (this.lastOrder?.given !== given) this.lastOrder = { given, shared: filled(sharedInts(given.length), given) };
    return this.lastOrder.shared;
  }
}

/** Cuts ascending `vertices` into at most `count` runs of about equal work: a vertex and each of its edges count one. */
function divide(vertices: Int32Array, count: number, { outgoing, incoming }: AnyGraph): Int32Array[] {
  const workBefore = (at: number): number => at + outgoing.offsets[vertices[at]] + incoming.offsets[vertices[at]];
  const first = workBefore(0);
  const span = workBefore(vertices.length - 1) - first;
  const shares: Int32Array[] = [];
  for (let share = 1, start = 0; start < vertices.length; share++) {
    let end = start + 1;
    for (let high = vertices.length; end < high;) {
      const middle = (end + high) >>> 1;
      if (workBefore(middle) - first <= (span * share) / count) end = middle + 1;
      else high = middle;
    }
    shares.push(vertices.subarray(start, end));
    start = end;
  }
  return shares;
}
