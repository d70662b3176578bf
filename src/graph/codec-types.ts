import { registerErrorClasses } from "../codec/error-classes.js";
import { type CodecMode, registerType } from "../codec/types.js";
import type { Column, Columns } from "./columns.js";
import { DetachedEdge, DetachedVertex, edgeRecord, vertexRecord } from "./detached.js";
import { CycleError, GraphError, StateError } from "./errors.js";
import type { AnyGraph, Graph } from "./graph.js";
import { type Adjacency, type EdgeList, Structure } from "./structure.js";
import { Edge, Vertex } from "./vertex.js";

/** A stored format. The adjacency goes only to threads, which share it; from stored bytes it is built again. */
interface GraphRecord extends EdgeList {
  readonly outgoing?: Adjacency;
  readonly incoming?: Adjacency;
  readonly types: Column<string | undefined>;
  readonly vertexColumns: Columns;
  readonly edgeColumns: Columns;
  readonly properties: unknown;
}

function graphRecord(graph: AnyGraph, mode: CodecMode): GraphRecord {
  const { directed, ids, sources, targets } = graph.structure;
  const { types, vertexColumns, edgeColumns, properties } = graph;
  const record = { directed, ids, sources, targets, types, vertexColumns, edgeColumns, properties };
  return mode === "thread" ? { ...record, outgoing: graph.outgoing, incoming: graph.incoming } : record;
}

export function registerGraphTypes(Class: typeof Graph): void {
  registerErrorClasses({ GraphError, CycleError, StateError });
  registerType<AnyGraph, GraphRecord>({
    name: "Graph",
    Class,
    toData: graphRecord,
    fromData: (record) => new Class({ ...record, structure: new Structure(record) }),
  });
  registerType({ name: "Vertex", Class: Vertex, toData: vertexRecord, fromData: (data) => new DetachedVertex(data) });
  registerType({
    name: "Edge",
    Class: Edge,
    toData: edgeRecord,
    fromData: (data) => new DetachedEdge(new DetachedVertex(data.from), new DetachedVertex(data.to), data),
  });
}
