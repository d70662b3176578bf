import { preview } from "../errors/message.js";
import { GraphBuilder, type GraphOptions } from "./builder.js";
import { registerGraphTypes } from "./codec-types.js";
import { type Column, type Columns, type Properties, sealColumn } from "./columns.js";
import { GraphError } from "./errors.js";
import { addItems, type ItemFields } from "./from-items.js";
import { type Id, isId } from "./ids.js";
import type { Adjacency, Structure } from "./structure.js";
import { Edge, Vertex } from "./vertex.js";

/** A graph with whatever properties. */
export type AnyGraph = Graph<unknown, unknown, unknown>;

/** @internal */
export interface GraphParts<G> {
  readonly structure: Structure;
  readonly types: Column<string | undefined>;
  readonly vertexColumns: Columns;
  readonly edgeColumns: Columns;
  readonly properties: G;
}

/**
 * An immutable graph, with properties `V` on its vertices, `E` on its edges and `G` on itself. Its adjacency and
 * numeric properties are typed arrays in shared memory, which other threads read without a copy.
 */
export class Graph<V = Properties, E = Properties, G = Properties> {
  /** @internal */
  readonly structure: Structure;
  /** @internal */
  readonly types: Column<string | undefined>;
  /** @internal */
  readonly vertexColumns: Columns;
  /** @internal */
  readonly edgeColumns: Columns;
  /** The properties of the graph itself. */
  readonly properties: G;

  /** @internal */
  constructor(parts: GraphParts<G>) {
    this.structure = parts.structure;
    this.types = parts.types;
    this.vertexColumns = parts.vertexColumns;
    this.edgeColumns = parts.edgeColumns;
    this.properties = Object.freeze(parts.properties);
  }

  /** Starts a graph, directed unless `directed` is false. */
  static builder<V = Properties, E = Properties, G = Properties>(options: GraphOptions<G> = {}): GraphBuilder<V, E, G> {
    return new GraphBuilder(Graph, options);
  }

  /**
   * A directed graph with a vertex for each item, whose fields become its properties, and an edge to it from each item
   * that it `needs`.
   *
   * @example Graph.from(tasks, { id: "name", needs: (task) => task.after })
   */
  static from<Item>(items: Iterable<Item>, fields: ItemFields<Item>): Graph<Item> {
    const builder = Graph.builder<Item>();
    addItems(builder, items, fields);
    return builder.build();
  }

  get directed(): boolean {
    return this.structure.directed;
  }

  get vertexCount(): number {
    return this.structure.ids.length;
  }

  get edgeCount(): number {
    return this.structure.sources.length;
  }

  /** The names of the properties that at least one vertex has. */
  get vertexKeys(): string[] {
    return [...this.vertexColumns.keys()];
  }

  /** The names of the properties that at least one edge has. */
  get edgeKeys(): string[] {
    return [...this.edgeColumns.keys()];
  }

  /** Every vertex's successors, by index, for loops that must not allocate. */
  get outgoing(): Adjacency {
    return this.structure.outgoing;
  }

  /** Every vertex's predecessors, by index. The same as `outgoing` if the graph is undirected. */
  get incoming(): Adjacency {
    return this.structure.incoming;
  }

  /** One property of the graph itself. */
  get<K extends keyof G & string>(key: K): G[K] {
    return (Object.hasOwn(this.properties as object, key) ? this.properties[key] : undefined) as G[K];
  }

  has(id: Id): boolean {
    return isId(id) && this.structure.indexOf(id) >= 0;
  }

  /** The vertex with this id. Throws `UNKNOWN_VERTEX` if there is none. */
  vertex(id: Id): Vertex<V, E> {
    const index = isId(id) ? this.structure.indexOf(id) : -1;
    if (index < 0) throw new GraphError("UNKNOWN_VERTEX", `Unknown vertex ${preview(id)}: the graph has no such id`);
    return new Vertex(this, index);
  }

  /** The vertex with this `index`. */
  vertexAt(index: number): Vertex<V, E> {
    if (index >>> 0 === index && index < this.vertexCount) return new Vertex(this, index);
    throw new GraphError("UNKNOWN_VERTEX", `No vertex has index ${preview(index)}: there are ${this.vertexCount}`);
  }

  /** The vertices, in the order they were added. */
  *vertices(): IterableIterator<Vertex<V, E>> {
    for (let index = 0; index < this.vertexCount; index++) yield new Vertex(this, index);
  }

  /** The edges, each once, in the order they were added. */
  *edges(): IterableIterator<Edge<V, E>> {
    const { sources, targets } = this.structure;
    for (let index = 0; index < sources.length; index++) {
      yield new Edge(new Vertex<V, E>(this, sources[index]), new Vertex<V, E>(this, targets[index]), index);
    }
  }

  /** This graph with one more property on its vertices, given as values by `index` or as a function. */
  withVertexProperty<K extends string, T>(
    key: K,
    values: ArrayLike<T> | ((vertex: Vertex<V, E>) => T),
  ): Graph<V & Record<K, T>, E, G> {
    const column = typeof values === "function" ? Array.from(this.vertices(), (vertex) => values(vertex)) : values;
    if (column.length > this.vertexCount) {
      const message = `${preview(key)} has ${column.length} values for ${this.vertexCount} vertices`;
      throw new GraphError("INVALID_PROPERTY", message);
    }
    const vertexColumns = new Map(this.vertexColumns).set(key, sealColumn(column, this.vertexCount));
    return new Graph({ ...this, vertexColumns });
  }

  /** This graph with more properties on the graph itself. */
  withProperties<More extends object>(properties: More): Graph<V, E, G & More> {
    return new Graph({ ...this, properties: { ...this.properties, ...properties } });
  }

  /** @internal */
  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return `Graph(${this.directed ? "directed" : "undirected"}, ${this.vertexCount} vertices, ${this.edgeCount} edges)`;
  }
}

registerGraphTypes(Graph);
