import { preview } from "../errors/message.js";
import { checkProperties, ColumnsBuilder, type Properties, sealColumn } from "./columns.js";
import { GraphError } from "./errors.js";
import { Graph } from "./graph.js";
import { type Id, IdIndex, IDS_AT_ONCE, isId } from "./ids.js";
import { filled, sharedInts } from "./shared.js";
import { Structure } from "./structure.js";

/** Options of `Graph.builder`. */
export interface GraphOptions<G = Properties> {
  /** Whether an edge leads one way only. True by default. */
  readonly directed?: boolean;
  /** Properties of the graph itself. */
  readonly properties?: G;
}

/** Collects vertices and edges for a {@link Graph}. Get one from `Graph.builder()`. */
export class GraphBuilder<V = Properties, E = Properties, G = Properties> {
  /** Whether an edge leads one way only. It matters only when `build` is called. */
  directed: boolean;
  private properties: Properties = {};
  private readonly index = new IdIndex();
  private readonly ids: Id[] = [];
  private readonly types: (string | undefined)[] = [];
  private readonly vertexColumns = new ColumnsBuilder();
  private readonly edgeColumns = new ColumnsBuilder();
  private sources = new Int32Array(16);
  private targets = new Int32Array(16);
  private edges = 0;
  /** The ends of the latest edges, in pairs, which wait because text ids are found much faster many at a time. */
  private readonly waitingEnds: Id[] = [];
  private waiting = 0;

  /** @internal */
  constructor({ directed = true, properties }: GraphOptions<G>) {
    if (typeof directed !== "boolean") {
      throw new GraphError("INVALID_OPTION", `directed must be true or false, not ${preview(directed)}`);
    }
    this.directed = directed;
    if (properties !== undefined) this.setProperties(properties);
  }

  get vertexCount(): number {
    this.settleEnds();
    return this.ids.length;
  }

  get edgeCount(): number {
    return this.edges;
  }

  has(id: Id): boolean {
    this.settleEnds();
    return isId(id) && this.index.find(id) >= 0;
  }

  /** Adds a vertex. If it is there already, the properties are added to those it has. */
  addVertex(id: Id, properties?: V, options?: { readonly type?: string }): this {
    checkId(id);
    if (properties !== undefined) checkProperties(properties);
    this.settleEnds();
    const vertex = this.intern(id);
    if (properties !== undefined) this.vertexColumns.set(vertex, properties as Properties);
    if (options?.type !== undefined) this.types[vertex] = options.type;
    return this;
  }

  /** Adds an edge, and either end that is missing. Parallel edges and self-loops are kept. */
  addEdge(from: Id, to: Id, properties?: E): this {
    checkId(from);
    checkId(to);
    const edge = this.edges;
    if (properties !== undefined) {
      checkProperties(properties);
      this.edgeColumns.set(edge, properties);
    }
    if (edge === this.sources.length) this.grow();
    this.edges = edge + 1;
    if (typeof from === "number" && typeof to === "number" && this.waiting === 0) {
      this.sources[edge] = this.intern(from);
      this.targets[edge] = this.intern(to);
    } else {
      this.waitingEnds[this.waiting++] = from;
      this.waitingEnds[this.waiting++] = to;
      if (this.waiting === IDS_AT_ONCE) this.settleEnds();
    }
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
    this.settleEnds();
    const { directed, edges, vertexCount } = this;
    const ids = sealColumn(this.ids, vertexCount);
    const sources = filled(sharedInts(edges), this.sources.subarray(0, edges));
    const targets = filled(sharedInts(edges), this.targets.subarray(0, edges));
    return new Graph({
      structure: new Structure({ directed, ids, sources, targets }, this.index),
      types: this.types.slice(),
      vertexColumns: this.vertexColumns.build(vertexCount),
      edgeColumns: this.edgeColumns.build(edges),
      properties: this.properties as G,
    });
  }

  private settleEnds(): void {
    const { waitingEnds, waiting } = this;
    if (waiting === 0) return;
    const hashes = this.index.prepare(waitingEnds, waiting);
    for (let at = 0, edge = this.edges - waiting / 2; at < waiting; at += 2, edge++) {
      this.sources[edge] = this.intern(waitingEnds[at], hashes[at]);
      this.targets[edge] = this.intern(waitingEnds[at + 1], hashes[at + 1]);
    }
    this.waiting = 0;
  }

  private intern(id: Id, hash?: number): number {
    const known = this.index.find(id, hash);
    if (known >= 0) return known;
    this.ids.push(id);
    return this.index.add(id);
  }

  private grow(): void {
    this.sources = filled(new Int32Array(this.edges * 2), this.sources);
    this.targets = filled(new Int32Array(this.edges * 2), this.targets);
  }
}

function checkId(id: unknown): void {
  if (!isId(id)) throw new GraphError("INVALID_ID", `A vertex id must be a string or a number, not ${preview(id)}`);
}
