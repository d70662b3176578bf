import { copy } from "../codec/copy.js";
import { preview } from "../errors/message.js";
import { notAwaitable } from "../support/thenable.js";
import { checkProperties, type Properties } from "./columns.js";
import { GraphError, StateError } from "./errors.js";
import { type AnyGraph, Graph } from "./graph.js";
import {
  copyValues,
  type Fields,
  isAlike,
  privateFields,
  setFields,
  sharesAnObject,
  traitsOf,
  watchFields,
} from "./isolation.js";
import type { VertexOrder } from "./order.js";
import { runProcessor } from "./runner.js";
import { readProcessor, writeProcessor } from "./stored-format.js";
import type { VertexStream } from "./stream.js";
import { Vertex } from "./vertex.js";
import type { Work } from "./work.js";

/** A processor of whatever state and result. */
export type AnyProcessor = Processor<object, AnyGraph>;

/** A class that extends {@link Processor}. */
export type ProcessorClass<P extends AnyProcessor = AnyProcessor> = new (
  configuration: Graph<never, never, never>,
) => P;

/** The part of a cycle that one thread takes. */
export interface Share {
  /** Which share this is, from 0. They are merged in this order. */
  readonly index: number;
  /** The indexes of its vertices. */
  readonly vertices: Int32Array;
}

/** The state that a processor has built from streams, and the graph that they came from. */
export interface Session<State = object> {
  readonly graph: AnyGraph;
  readonly state: State;
}

/** A graph with nothing but these properties: the usual configuration of a processor. */
export function configuration<Options extends object>(options: Options): Graph<Properties, Properties, Options> {
  checkProperties(options);
  return empty().withProperties(options);
}

let emptyGraph: Graph | undefined;
const empty = (): Graph => (emptyGraph ??= Graph.builder().build());

/**
 * Code that runs at each vertex of a graph. Extend it with `start`, `visit` and `finish`. Keep options in the
 * configuration and all that changes in the state: from those two, a processor is copied, stored and moved to threads.
 */
export abstract class Processor<State extends object = Properties, Result extends AnyGraph = Graph> {
  /** The order in which it needs the vertices. */
  readonly order: VertexOrder = "topological";
  #configuration: Graph;
  #session: Session<State> | undefined;
  /** Set for as long as a cycle lasts. */
  #unsubscribe: (() => void) | undefined;
  #endedElsewhere = false;
  /** What `result` and `reset` put back. From the first stream until then, the hooks see only copies of these. */
  #original: { readonly configuration: Graph; readonly fields: Fields; hasChanged?: () => boolean } | undefined;
  /** Whether a stream has changed a field that cannot be put back. */
  #isSpent = false;
  #receiver: this = this;
  #hasRun = false;

  /** `configuration` holds the options and the initial state. It is not the graph that the processor runs on. */
  constructor(configuration: AnyGraph = empty()) {
    if (!(configuration instanceof Graph)) {
      const message = `${new.target.name} takes a Graph, such as configuration({ ... }), not ${preview(configuration)}`;
      throw new GraphError("INVALID_OPTION", message);
    }
    this.#configuration = configuration as Graph;
  }

  /** Rebuilds a processor of class `Class` from what `serialize` gave. */
  static deserialize<P extends AnyProcessor>(bytes: Uint8Array, Class: ProcessorClass<P>): P {
    const { name, configuration, session } = readProcessor(bytes);
    if (name !== Class.name) throw new GraphError("INVALID_BYTES", `These bytes hold a ${name}, not a ${Class.name}`);
    const processor = construct(Class, configuration);
    processor.session = session;
    return processor;
  }

  /** Makes the state, before the first vertex of the first cycle. It must be an object of plain data. */
  abstract start(graph: Graph): State;

  /** Called with each vertex, once in each cycle. */
  visit?(vertex: Vertex, state: State): void;

  /** Called when the sink closes. As a generator, it lets the event loop run wherever it yields. */
  endCycle?(state: State, graph: Graph): void | Iterable<void>;

  /** The processor's own condition. If it is defined, the runner repeats cycles until it holds. */
  isDone?(state: State): boolean;

  /** Makes the result, usually with `graph.withVertexProperty` or `graph.withProperties`. */
  abstract finish(state: State, graph: Graph): Result;

  /** Adds what another thread found to `state`. With this and the order `"any"`, a cycle is split across threads. */
  merge?(state: State, part: State): void;

  /**
   * Makes the state that a thread begins its share of a cycle with: what it must read, and totals at zero. Without
   * this, each thread begins with `start`, so only the first cycle is split, and only if that state is empty.
   */
  fork?(state: State, share: Share, graph: Graph): State;

  /** Called with the indexes of some vertices. Override it, in place of `visit`, to loop over typed arrays. */
  visitBatch(indexes: Int32Array, state: State, graph: Graph): void {
    if (!this.visit) return;
    for (let at = 0; at < indexes.length; at++) {
      const returned: unknown = this.visit(new Vertex(graph, indexes[at]), state);
      if (returned !== undefined) this.refusePromise(returned, "visit");
    }
  }

  /** @internal The only vertices on which the next cycle has any effect, if that is known. */
  activeVertices?(state: State): Int32Array;

  get configuration(): Graph {
    return this.#configuration;
  }

  /** Subscribes to the stream of one cycle, which lasts until its sink closes. */
  execute(stream: VertexStream): this {
    if (this.#unsubscribe) throw this.#stateError("is in a cycle already: close its sink, or use one processor a run");
    this.#isolate();
    if (stream.graph) this.#open(stream.graph);
    this.#unsubscribe = stream.subscribe({
      order: this.order,
      batch: (indexes, graph) => this.#receiver.visitBatch(indexes, this.#open(graph).state, graph as Graph),
      closing: () => this.#endCycle(stream),
    });
    return this;
  }

  /** Returns the result and destroys the state built from streams, so it can be called once. */
  result(): Result {
    if (this.#unsubscribe) throw this.#stateError("has no result until its sink is closed");
    if (!this.#session) throw this.#stateError("has no result: it has not been run, or its result has been taken");
    const { state, graph } = this.#session;
    try {
      this.#isolate();
      const result: unknown = this.#receiver.finish(state, graph as Graph);
      if (result instanceof Graph) return result as Result;
      throw this.#invalid(`finish must return a Graph, not ${preview(result)}`);
    } finally {
      this.reset();
    }
  }

  /** Restores the state from before the stream, and leaves an open one. */
  reset(): void {
    this.#leaveStream();
    this.#session = undefined;
    if (!this.#original) return;
    this.#configuration = this.#original.configuration;
    setFields(this, this.#original.fields);
    this.#isSpent = this.#original.hasChanged?.() ?? false;
    this.#receiver = this;
    this.#original = undefined;
  }

  /** The processor as bytes: its configuration and, after a cycle, its state and the graph that it ran on. */
  serialize(): Uint8Array {
    if (this.#unsubscribe) throw this.#stateError("cannot be serialized until its sink is closed");
    const { configuration } = this.freshCopy();
    return writeProcessor({ name: this.constructor.name, configuration, session: this.#session });
  }

  /** What `flow.step(name, processor)` calls. It runs a fresh copy, so any number of flows can be in the step. */
  async runAsStep(graph: AnyGraph, context: { readonly signal: AbortSignal }): Promise<Result> {
    return runProcessor(this.freshCopy(), graph, { signal: context.signal });
  }

  /** @internal The instance whose hooks are called: this one, or a new one that stands in for it until `reset`. */
  get receiver(): this {
    return this.#receiver;
  }

  /** @internal */
  get session(): Session<State> | undefined {
    return this.#session;
  }

  /** @internal */
  set session(session: Session<State> | undefined) {
    this.#session = session;
  }

  /** @internal Takes over from a copy that has run this cycle to its end elsewhere. */
  adopt(session: Session<State>): void {
    this.#session = session;
    this.#endedElsewhere = true;
  }

  /** @internal A copy made from the configuration alone. It would silently lack any other field, so those are refused. */
  freshCopy(): this {
    const fresh = construct(
      this.constructor as ProcessorClass<this>,
      this.#original?.configuration ?? this.#configuration,
    );
    const { takesArguments, privateNames } = traitsOf(this.constructor, Processor);
    const [own, copied] = [this.#receiver, fresh].map((each): Fields => ({
      configuration: each.configuration,
      ...(each as object),
      ...privateFields(each, takesArguments ? privateNames : []),
    }));
    for (const key in own) {
      if (isAlike(own[key], copied[key])) continue;
      const remedy = "Keep options in the configuration graph, and what changes in the state that start returns";
      throw this.#invalid(
        `${key} would be lost in a copy made by new ${this.constructor.name}(configuration). ${remedy}`,
      );
    }
    return fresh;
  }

  /** @internal */
  refusePromise(returned: unknown, method: string): void {
    notAwaitable(returned, method, (problem) =>
      this.#invalid(`${problem}. For asynchronous work at each vertex, use graphJoin`),
    );
  }

  #leaveStream(): void {
    this.#unsubscribe?.();
    this.#unsubscribe = undefined;
    this.#endedElsewhere = false;
  }

  /**
   * Swaps the configuration and the fields for copies. Private fields and class instances cannot be copied, so a class
   * that has them is constructed anew, if that takes nothing but the configuration. Otherwise it serves until a stream
   * changes one.
   */
  #isolate(): void {
    if (this.#original || Object.getPrototypeOf(this.constructor) === BuiltInProcessor) return;
    if (this.#isSpent) {
      throw this.#stateError(
        "keeps changes from its last run in a private field or a class instance. Make a new one, or keep what changes in the state",
      );
    }
    const fields = { ...this } as Fields;
    const copies = copy(fields);
    this.#original = { configuration: this.#configuration, fields };
    this.#configuration = copyValues(this.#configuration);
    const { takesArguments, privateNames } = traitsOf(this.constructor, Processor);
    if (takesArguments) {
      this.#original.hasChanged = watchFields(() => ({ ...fields, ...privateFields(this, privateNames) }));
    } else if ((privateNames.length > 0 && this.#hasRun) || sharesAnObject(fields, copies)) {
      this.#receiver = construct(this.constructor as ProcessorClass<this>, this.#configuration);
      // Only what was assigned after construction is carried over.
      const fresh = this.#receiver as Fields;
      for (const key in fields) if (isAlike(fields[key], fresh[key])) copies[key] = fresh[key];
    }
    setFields(this.#receiver, copies);
    this.#hasRun = true;
  }

  /** The state is a copy, since `start` may return what outlives the stream: a constant, or a property of a graph. */
  #start(graph: Graph): State {
    if (!this.#original) return this.start(graph);
    const receiver = this.#receiver;
    const before = { ...receiver } as Fields;
    const state: unknown = receiver.start(graph);
    this.refusePromise(state, "start");
    if (typeof state !== "object" || !state) throw this.#invalid(`start must return an object, not ${preview(state)}`);
    // A field that `start` has pointed into the state must point into the copy.
    const assigned = Object.entries(receiver).filter(([key, value]) => value !== before[key]);
    if (assigned.length === 0) return copy(state) as State;
    const copied = copy({ state, assigned });
    Object.assign(receiver, Object.fromEntries(copied.assigned));
    return copied.state as State;
  }

  #open(graph: AnyGraph): Session<State> {
    const session = this.#session;
    if (session?.graph === graph) return session;
    if (session && !session.graph.structure.equals(graph.structure)) {
      throw this.#stateError("holds state from another graph: call result() or reset() first");
    }
    if (session) return (this.#session = { graph, state: session.state });
    try {
      return (this.#session = { graph, state: this.#start(graph as Graph) });
    } catch (error) {
      this.reset();
      throw error;
    }
  }

  *#endCycle(stream: VertexStream): Work {
    const { state, graph } = this.#open(stream.graph ?? this.#session?.graph ?? empty());
    const rest = this.#endedElsewhere ? undefined : this.#receiver.endCycle?.(state, graph as Graph);
    this.refusePromise(rest, "endCycle");
    if (typeof rest === "object") yield* rest;
    this.#leaveStream();
  }

  #stateError(problem: string): StateError {
    return new StateError(`This ${this.constructor.name} ${problem}`);
  }

  #invalid(problem: string): GraphError {
    return new GraphError("INVALID_PROCESSOR", `${this.constructor.name}.${problem}`);
  }
}

/** Its direct subclasses change nothing but a state that they have made, so they are spared the copies. */
export abstract class BuiltInProcessor<State extends object, Result extends AnyGraph> extends Processor<
  State,
  Result
> {}

export function construct<P extends AnyProcessor>(Class: ProcessorClass<P>, configuration: AnyGraph): P {
  return new Class(configuration as Graph<never, never, never>);
}
