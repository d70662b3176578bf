import { type Properties, rowOf } from "./columns.js";
import type { AnyGraph } from "./graph.js";
import type { Id } from "./ids.js";
import type { Direction } from "./structure.js";

/** One vertex of a graph. It is a view that stays valid if kept; compare two by `id` or `index`, not with `===`. */
export class Vertex<V = Properties, E = Properties> {
  /** @internal */
  declare readonly graph: AnyGraph;
  /** Its place in the order the vertices were added, from 0: an index for arrays of your own. */
  declare readonly index: number;

  /** @internal */
  constructor(graph: AnyGraph, index: number) {
    this.graph = graph;
    this.index = index;
  }

  get id(): Id {
    return this.graph.structure.ids[this.index];
  }

  /** The type given to `addVertex`, if any. */
  get type(): string | undefined {
    return this.graph.types[this.index];
  }

  /** One property, or `undefined` if this vertex does not have it. */
  get<K extends keyof V & string>(key: K): V[K] {
    return this.graph.vertexColumns.get(key)?.[this.index] as V[K];
  }

  /** All its properties, as a new object. */
  get properties(): V {
    return rowOf(this.graph.vertexColumns, this.index) as V;
  }

  get outDegree(): number {
    const { offsets } = this.graph.outgoing;
    return offsets[this.index + 1] - offsets[this.index];
  }

  get inDegree(): number {
    const { offsets } = this.graph.incoming;
    return offsets[this.index + 1] - offsets[this.index];
  }

  /** The far end of each edge that leaves it. In an undirected graph, that is every edge. */
  successors(): Vertex<V, E>[] {
    return this.along("outgoing", (neighbor) => neighbor);
  }

  /** The far end of each edge that enters it. In an undirected graph, that is every edge. */
  predecessors(): Vertex<V, E>[] {
    return this.along("incoming", (neighbor) => neighbor);
  }

  /** The edges that leave it, each with this vertex as `from`. */
  outEdges(): Edge<V, E>[] {
    const edges = this.graph.structure.edgeIndexes("outgoing");
    return this.along("outgoing", (neighbor, entry) => new Edge(this, neighbor, edges[entry]));
  }

  /** The edges that enter it, each with this vertex as `to`. */
  inEdges(): Edge<V, E>[] {
    const edges = this.graph.structure.edgeIndexes("incoming");
    return this.along("incoming", (neighbor, entry) => new Edge(neighbor, this, edges[entry]));
  }

  toJSON(): { id: Id; type?: string; properties: V } {
    const { id, type, properties } = this;
    return type === undefined ? { id, properties } : { id, type, properties };
  }

  /** @internal */
  [Symbol.for("nodejs.util.inspect.custom")](): unknown {
    return this.toJSON();
  }

  private along<T>(direction: Direction, make: (neighbor: Vertex<V, E>, entry: number) => T): T[] {
    const { offsets, neighbors } = this.graph[direction];
    const made: T[] = [];
    for (let entry = offsets[this.index]; entry < offsets[this.index + 1]; entry++) {
      made.push(make(new Vertex(this.graph, neighbors[entry]), entry));
    }
    return made;
  }
}

/** One edge of a graph: a view, like a {@link Vertex}. */
export class Edge<V = Properties, E = Properties> {
  readonly from: Vertex<V, E>;
  readonly to: Vertex<V, E>;
  /** Its place in the order the edges were added, from 0. */
  readonly index: number;

  /** @internal */
  constructor(from: Vertex<V, E>, to: Vertex<V, E>, index: number) {
    this.from = from;
    this.to = to;
    this.index = index;
  }

  /** One property, or `undefined` if this edge does not have it. */
  get<K extends keyof E & string>(key: K): E[K] {
    return this.from.graph.edgeColumns.get(key)?.[this.index] as E[K];
  }

  /** All its properties, as a new object. */
  get properties(): E {
    return rowOf(this.from.graph.edgeColumns, this.index) as E;
  }

  toJSON(): { from: Id; to: Id; properties: E } {
    return { from: this.from.id, to: this.to.id, properties: this.properties };
  }
}
