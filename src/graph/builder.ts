import { preview } from "../errors/message.js";
import { BOOLEAN, OBJECT } from "../errors/option-rules.js";
import { checkProperties, ColumnsBuilder, type Properties, sealColumn } from "./columns.js";
import { EdgeEnds } from "./edge-ends.js";
import { GraphError } from "./errors.js";
import type { Graph } from "./graph.js";
import { IdIndex } from "./id-index.js";
import { type Id, isId } from "./ids.js";
import { checkOptions } from "./options.js";
import { Structure } from "./structure.js";

/** Options of `Graph.builder`. */
export interface GraphOptions<G = Properties> {
  /** Whether an edge leads one way only. True by default. */
  readonly directed?: boolean;
  /** Properties of the graph itself. */
  readonly properties?: G;
}

const RULES = { directed: BOOLEAN, properties: OBJECT };

/** Collects vertices and edges for a {@link Graph}. Get one from `Graph.builder()`. */
export class GraphBuilder<V = Properties, E = Properties, G = Properties> {
  /** Whether an edge leads one way only. It matters only when `build` is called. */
  directed: boolean;
  private properties: Properties = {};
  private readonly index: IdIndex;
  private readonly ends: EdgeEnds;
  private readonly types: (string | undefined)[] = [];
  private readonly vertexColumns = new ColumnsBuilder();
  private readonly edgeColumns = new ColumnsBuilder();

  /** @internal */
  constructor(
    private readonly GraphClass: typeof Graph,
    options: GraphOptions<G>,
    index = new IdIndex(),
  ) {
    const { directed = true, properties } = checkOptions<GraphOptions<G>>("Graph.builder", options, RULES);
    this.directed = directed;
    this.index = index;
    this.ends = new EdgeEnds(index);
    if (properties !== undefined) this.setProperties(properties);
  }

  get vertexCount(): number {
    this.ends.flush();
    return this.index.ids.length;
  }

  get edgeCount(): number {
    return this.ends.edgeCount;
  }

  has(id: Id): boolean {
    this.ends.flush();
    return isId(id) && this.index.find(id) >= 0;
  }

  /** Adds a vertex. If it is there already, the properties are added to those it has. */
  addVertex(id: Id, properties?: V, options?: { readonly type?: string }): this {
    checkId(id);
    if (properties !== undefined) checkProperties(properties);
    this.ends.flush();
    const vertex = this.index.intern(id);
    if (properties !== undefined) this.vertexColumns.set(vertex, properties as Properties);
    if (options?.type !== undefined) this.types[vertex] = options.type;
    return this;
  }

  /** Adds an edge, and either end that is missing. Parallel edges and self-loops are kept. */
  addEdge(from: Id, to: Id, properties?: E): this {
    checkId(from);
    checkId(to);
    if (properties !== undefined) {
      checkProperties(properties);
      this.edgeColumns.set(this.edgeCount, properties);
    }
    this.ends.add(from, to);
    return this;
  }

  /** Adds properties to the graph itself. */
  setProperties(properties: Partial<G>): this {
    checkProperties(properties);
    this.properties = { ...this.properties, ...properties };
    return this;
  }

  /** The graph so far. What is added later does not change it. */
  build(): Graph<V, E, G> {
    const { directed, edgeCount, vertexCount } = this;
    const ids = sealColumn(this.index.ids, vertexCount);
    return new this.GraphClass({
      structure: new Structure({ directed, ids, ...this.ends.seal() }, this.index),
      types: this.types.slice(),
      vertexColumns: this.vertexColumns.build(vertexCount),
      edgeColumns: this.edgeColumns.build(edgeCount),
      properties: this.properties as G,
    });
  }
}

function checkId(id: unknown): void {
  if (!isId(id)) throw new GraphError("INVALID_ID", `A vertex id must be a string or a number, not ${preview(id)}`);
}
