import { preview } from "../errors/message.js";
import type { Properties } from "./columns.js";
import { StateError } from "./errors.js";
import type { Id } from "./ids.js";
import { Edge, Vertex } from "./vertex.js";

/*
 * A vertex that is stored, or sent to another thread, takes its edges and their far ends along but not its graph, so
 * the cost follows its degree. These records are a stored format.
 */

export interface VertexRecord {
  readonly id: Id;
  readonly index: number;
  readonly type: string | undefined;
  readonly properties: Properties;
  readonly outDegree: number;
  readonly inDegree: number;
  /** Left out at the far end of an edge. */
  readonly edges?: Record<"outgoing" | "incoming", readonly LinkRecord[]>;
}

interface LinkRecord {
  readonly index: number;
  readonly properties: Properties;
  readonly far: VertexRecord;
}

export interface EdgeRecord {
  readonly index: number;
  readonly properties: Properties;
  readonly from: VertexRecord;
  readonly to: VertexRecord;
}

function bareRecord({ id, index, type, properties, outDegree, inDegree }: Vertex): VertexRecord {
  return { id, index, type, properties, outDegree, inDegree };
}

export function vertexRecord(vertex: Vertex): VertexRecord {
  if (vertex instanceof DetachedVertex) return vertex.record;
  const link = ({ index, properties }: Edge, far: Vertex): LinkRecord => ({ index, properties, far: bareRecord(far) });
  const outgoing = vertex.outEdges().map((edge) => link(edge, edge.to));
  const incoming = vertex.inEdges().map((edge) => link(edge, edge.from));
  return { ...bareRecord(vertex), edges: { outgoing, incoming } };
}

export function edgeRecord({ index, properties, from, to }: Edge): EdgeRecord {
  return { index, properties, from: bareRecord(from), to: bareRecord(to) };
}

const own = (properties: Properties, key: string): unknown =>
  Object.hasOwn(properties, key) ? properties[key] : undefined;

export class DetachedVertex extends Vertex {
  readonly record: VertexRecord;

  constructor(record: VertexRecord) {
    super(undefined as never, record.index);
    this.record = record;
  }

  override get id(): Id {
    return this.record.id;
  }

  override get type(): string | undefined {
    return this.record.type;
  }

  override get(key: string): unknown {
    return own(this.record.properties, key);
  }

  override get properties(): Properties {
    return { ...this.record.properties };
  }

  override get outDegree(): number {
    return this.record.outDegree;
  }

  override get inDegree(): number {
    return this.record.inDegree;
  }

  override successors(): Vertex[] {
    return this.outEdges().map((edge) => edge.to);
  }

  override predecessors(): Vertex[] {
    return this.inEdges().map((edge) => edge.from);
  }

  override outEdges(): Edge[] {
    return this.links.outgoing.map((link) => new DetachedEdge(this, new DetachedVertex(link.far), link));
  }

  override inEdges(): Edge[] {
    return this.links.incoming.map((link) => new DetachedEdge(new DetachedVertex(link.far), this, link));
  }

  private get links(): NonNullable<VertexRecord["edges"]> {
    if (this.record.edges) return this.record.edges;
    const problem = `Vertex ${preview(this.id)} was stored or sent to another thread as the end of an edge`;
    throw new StateError(`${problem}, without edges of its own. To walk further, pass the Graph`);
  }
}

export class DetachedEdge extends Edge {
  readonly #properties: Properties;

  constructor(from: Vertex, to: Vertex, { index, properties }: Pick<EdgeRecord, "index" | "properties">) {
    super(from, to, index);
    this.#properties = properties;
  }

  override get(key: string): unknown {
    return own(this.#properties, key);
  }

  override get properties(): Properties {
    return { ...this.#properties };
  }
}
