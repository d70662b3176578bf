import { preview } from "../errors/message.js";
import { FUNCTION, wholeNumber } from "../errors/option-rules.js";
import type * as BuiltIns from "./algorithms/index.js";
import { GraphError } from "./errors.js";
import { type AnyGraph, Graph } from "./graph.js";
import { checkOptions, COUNT, type Rules, SIGNAL } from "./options.js";
import { sortVertices } from "./order.js";
import type { AnyProcessor, Processor } from "./processor.js";
import { VertexStream } from "./stream.js";
import type { ProcessorThreads } from "./threads/processor-threads.js";
import { inSlices, type Work } from "./work.js";

/** How far a run has come. */
export interface Progress {
  /** The cycle under way, from 1. */
  readonly cycle: number;
  /** How many of this cycle's vertices have been visited. */
  readonly visited: number;
  /** How many vertices this cycle visits: all of them, or the active ones of a `VertexProgram`. */
  readonly total: number;
}

/** Options of {@link runProcessor} and {@link runCycles}. */
export interface ProcessorRunOptions<State = object> {
  /** Cancels the run, which then rejects with the signal's reason and resets the processor. */
  readonly signal?: AbortSignal;
  /** Called at the end of each cycle, and about ten times a second within a long one. */
  readonly onProgress?: (progress: Progress) => void;
  /** Stops after this many cycles, unless a condition holds sooner. */
  readonly cycles?: number;
  /** Asked after each cycle; true stops the run. */
  readonly until?: (state: Readonly<State>, cycle: number) => boolean;
  /** How many worker threads to use. By default none. A built-in uses them only where they would make it faster. */
  readonly threads?: number;
  /** With `threads`, the file that exports the processor's class, as a URL or a path. Built-ins need none. */
  readonly module?: string | URL;
}

const RULES: Rules<ProcessorRunOptions> = {
  signal: SIGNAL,
  onProgress: FUNCTION,
  cycles: wholeNumber(1),
  until: FUNCTION,
  threads: COUNT,
  module: ["a path or a URL", (value) => typeof value === "string" || value instanceof URL],
};
/** How long one batch of vertices should take. */
const BATCH_MS = 1;
const BATCH_GROWTH = 16;
const MAX_BATCH = 4096;
export const PROGRESS_MS = 100;

/** Loaded on first use, since the built-ins extend `Processor`, which imports this file. */
let builtIns: typeof BuiltIns | undefined;

/**
 * Runs a processor over a graph and returns its result. There is one cycle, unless the processor has a condition of
 * its own or the options give `cycles` or `until`.
 *
 * @example const ranks = await runProcessor(pageRank(), graph, { threads: 4 });
 */
export async function runProcessor<State extends object, Result extends AnyGraph>(
  processor: Processor<State, Result>,
  graph: AnyGraph,
  options: ProcessorRunOptions<State> = {},
): Promise<Result> {
  return runThen(processor, graph, options, () => processor.result());
}

/** Like {@link runProcessor}, but leaves the result in the processor, which can be serialized or run further. */
export async function runCycles<State extends object, P extends AnyProcessor>(
  processor: P & Processor<State, AnyGraph>,
  graph: AnyGraph,
  options: ProcessorRunOptions<State> = {},
): Promise<P> {
  return runThen(processor, graph, options, () => processor);
}

/** `conclude` follows the last cycle at once, so that no other run can take the processor in between. */
async function runThen<State extends object, Outcome>(
  processor: Processor<State, AnyGraph>,
  graph: AnyGraph,
  options: ProcessorRunOptions<State>,
  conclude: () => Outcome,
): Promise<Outcome> {
  const { signal, threads, module } = checkOptions<ProcessorRunOptions>("runProcessor", options, RULES);
  const run = new Run(processor, graph, options);
  signal?.throwIfAborted();
  if (threads && (builtIns ??= await import("./algorithms/index.js")).gainsFromThreads(processor, graph)) {
    run.threads = new (await import("./threads/processor-threads.js")).ProcessorThreads(processor, graph, {
      threads,
      module,
      signal,
    });
  }
  try {
    return await inSlices(run.all(conclude), signal);
  } finally {
    await run.threads?.close();
  }
}

/** One run of a processor. It pauses only while a stream is open, when the processor refuses any other run. */
class Run<State extends object> {
  threads: ProcessorThreads | undefined;
  private readonly processor: Processor<State, AnyGraph>;
  private readonly graph: AnyGraph;
  private readonly options: ProcessorRunOptions<State>;
  private readonly maxCycles: number;
  private order: Int32Array | undefined;
  private cycle = 0;
  private batchSize = 1;
  private reportedAt: number;

  constructor(processor: Processor<State, AnyGraph>, graph: AnyGraph, options: ProcessorRunOptions<State>) {
    if (typeof processor?.execute !== "function") {
      const message = `Expected a Processor, such as pageRank(), not ${preview(processor)}`;
      throw new GraphError("INVALID_PROCESSOR", message);
    }
    if (!(graph instanceof Graph)) {
      throw new GraphError("INVALID_GRAPH", `${processor.constructor.name} runs on a Graph, not ${preview(graph)}`);
    }
    this.processor = processor;
    this.graph = graph;
    this.options = options;
    this.reportedAt = options.onProgress ? performance.now() : Infinity;
    this.maxCycles = options.cycles ?? (options.until || processor.isDone ? Infinity : 1);
  }

  *all<Outcome>(conclude: () => Outcome): Generator<Promise<void> | void, Outcome, void> {
    const { processor } = this;
    for (;;) {
      const stream = new VertexStream(this.graph);
      // If this is refused, the processor's state belongs to someone else and must stay.
      processor.execute(stream);
      try {
        yield* this.oneCycle(stream);
        if (this.isOver()) break;
      } catch (error) {
        processor.reset();
        throw error;
      }
    }
    return conclude();
  }

  private *oneCycle(stream: VertexStream): Generator<Promise<void> | void, void, void> {
    const { processor, threads } = this;
    this.cycle++;
    const vertices =
      processor.activeVertices?.(processor.session!.state) ??
      (this.order ??= yield* sortVertices(this.graph, processor.order));
    const total = vertices.length;
    stream.subscribe({ close: () => this.report(total, total) });
    yield;
    if (threads?.isWorthSending(vertices)) yield threads.runCycle(vertices, (visited) => this.report(visited, total));
    else yield* this.feed(stream, vertices);
    yield* stream.closing();
  }

  /** Batches are sized to take about `BATCH_MS`: cheap visits seldom read the clock, and slow ones still yield. */
  private *feed(stream: VertexStream, vertices: Int32Array): Work {
    for (let visited = 0; visited < vertices.length && !stream.closed;) {
      const isLast = visited + this.batchSize >= vertices.length;
      const batch = isLast && visited === 0 ? vertices : vertices.subarray(visited, visited + this.batchSize);
      // Nothing follows the last batch of the last cycle, so nothing needs its time.
      if (isLast && this.cycle === this.maxCycles) return stream.addBatch(batch);
      const started = performance.now();
      stream.addBatch(batch);
      const now = performance.now();
      visited += batch.length;
      const fitting = Math.ceil((batch.length * BATCH_MS) / (now - started));
      this.batchSize = Math.min(fitting, this.batchSize * BATCH_GROWTH, MAX_BATCH);
      if (isLast) return;
      if (now - this.reportedAt > PROGRESS_MS) this.report(visited, vertices.length);
      yield;
    }
  }

  private report(visited: number, total: number): void {
    if (!this.options.onProgress) return;
    this.reportedAt = performance.now();
    this.options.onProgress({ cycle: this.cycle, visited, total });
  }

  private isOver(): boolean {
    const { state } = this.processor.session!;
    this.options.signal?.throwIfAborted();
    return Boolean(
      this.options.until?.(state, this.cycle) ||
      this.cycle >= this.maxCycles ||
      this.processor.receiver.isDone?.(state),
    );
  }
}
