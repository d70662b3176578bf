import { preview } from "../errors/message.js";
import { GraphError, StateError } from "./errors.js";
import type { AnyGraph } from "./graph.js";
import type { VertexOrder } from "./order.js";
import { Vertex } from "./vertex.js";
import { drain, type Work } from "./work.js";

/** Hears what goes through a {@link VertexStream}. */
export interface VertexSubscriber {
  vertex?(vertex: Vertex): void;
  close?(): void;
  /** @internal Takes vertices by index, which spares an object for each. */
  batch?(indexes: Int32Array, graph: AnyGraph): void;
  /** @internal What is left to do before anyone hears `close`. */
  closing?(): Work;
  /** @internal */
  readonly order?: VertexOrder;
}

/** The writing end of a {@link VertexStream}. */
export interface VertexSink {
  /** Hands a vertex to every subscriber. Each vertex may come once, and in the order that the processor needs. */
  add(vertex: Vertex<unknown, unknown>): void;
  /** Ends the cycle. Closing again does nothing. */
  close(): void;
}

/** The vertices of one cycle, on their way from a sink to a processor. */
export class VertexStream {
  /** @internal Known from the start or from the first vertex. */
  graph: AnyGraph | undefined;
  #subscribers: readonly VertexSubscriber[] = [];
  #phase: "new" | "flowing" | "closed" = "new";
  /** Marks the vertices that were added by hand. The runner's own need no check. */
  #added: Uint8Array | undefined;

  readonly sink: VertexSink = {
    add: (vertex) => this.#add(vertex),
    close: () => drain(this.closing()),
  };

  /** `graph` is the one whose vertices will come. It is needed only if there may be none. */
  constructor(graph?: AnyGraph) {
    this.graph = graph;
  }

  get closed(): boolean {
    return this.#phase === "closed";
  }

  /** Adds a subscriber, before the first vertex, and returns a function that removes it. */
  subscribe(subscriber: VertexSubscriber): () => void {
    if (this.#phase !== "new") throw new StateError("This stream has been used: make a new one for each cycle");
    this.#subscribers = [...this.#subscribers, subscriber];
    return () => void (this.#subscribers = this.#subscribers.filter((other) => other !== subscriber));
  }

  /** @internal `sink.add` for many vertices of `graph`. */
  addBatch(indexes: Int32Array): void {
    const graph = this.graph!;
    this.#phase = "flowing";
    for (const subscriber of this.#subscribers) {
      subscriber.batch?.(indexes, graph);
      if (subscriber.vertex) for (const index of indexes) subscriber.vertex(new Vertex(graph, index));
    }
  }

  /** @internal `sink.close`, in steps. */
  *closing(): Work {
    if (this.closed) return;
    this.#phase = "closed";
    for (const subscriber of this.#subscribers) if (subscriber.closing) yield* subscriber.closing();
    for (const subscriber of this.#subscribers) subscriber.close?.();
  }

  #add(vertex: Vertex<unknown, unknown>): void {
    if (this.closed) throw new StateError("The sink is closed: make a new stream for the next cycle");
    if (!(vertex instanceof Vertex) || !vertex.graph) {
      throw new GraphError("UNKNOWN_VERTEX", `A sink takes the vertices of a Graph, not ${preview(vertex)}`);
    }
    const graph = (this.graph ??= vertex.graph);
    const added = (this.#added ??= new Uint8Array(graph.vertexCount));
    const refuse = (why: string): never => {
      throw new StateError(`Vertex ${preview(vertex.id)} ${why}`);
    };
    if (vertex.graph !== graph) refuse("is from another graph than the rest of this stream");
    if (added[vertex.index]) refuse("has already been added in this cycle");
    if (this.#subscribers.some(({ order }) => order === "topological")) {
      const early = vertex.successors().find(({ index }) => added[index] || index === vertex.index);
      if (early) refuse(`must come before its successor ${preview(early.id)}: add them as verticesInOrder gives them`);
    }
    added[vertex.index] = 1;
    this.addBatch(Int32Array.of(vertex.index));
  }
}
