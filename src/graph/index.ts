export type { GraphBuilder, GraphOptions } from "./builder.js";
export type { Properties } from "./columns.js";
export { CycleError, GraphError, type GraphErrorCode, StateError } from "./errors.js";
export type { Field, ItemFields } from "./from-items.js";
export { type AnyGraph, Graph } from "./graph.js";
export type { Id } from "./ids.js";
export type { Adjacency } from "./structure.js";
export type { Edge, Vertex } from "./vertex.js";
export { FileError, type FileErrorCode } from "../text/file-error.js";
export { readGraph, writeGraph } from "./formats/index.js";
export type {
  ColumnType,
  ReadableGraphFormat,
  ReadGraphOptions,
  VertexFile,
  WritableGraphFormat,
  WriteGraphOptions,
} from "./formats/options.js";
export { BreadthFirst, breadthFirst, type BreadthFirstOptions } from "./algorithms/breadth-first.js";
export { Clustering, clustering } from "./algorithms/clustering.js";
export { CriticalPath, criticalPath, type CriticalPathOptions } from "./algorithms/critical-path.js";
export { LabelPropagation, labelPropagation, type LabelPropagationOptions } from "./algorithms/label-propagation.js";
export { PageRank, pageRank, type PageRankOptions } from "./algorithms/page-rank.js";
export type { WithVertexProperty } from "./algorithms/results.js";
export { ShortestPaths, shortestPaths, type ShortestPathsOptions } from "./algorithms/shortest-paths.js";
export { StrongComponents, strongComponents } from "./algorithms/strong-components.js";
export { TopologicalLayers, topologicalLayers } from "./algorithms/topological-layers.js";
export { WeakComponents, weakComponents } from "./algorithms/weak-components.js";
export { buildGraph, type GraphItem } from "./collector.js";
export { type VertexOrder, verticesInOrder } from "./order.js";
export { type AnyProcessor, configuration, Processor, type ProcessorClass, type Share } from "./processor.js";
export type { Reducer } from "./program/mail.js";
export type { Superstep } from "./program/step.js";
export { VertexProgram } from "./program/vertex-program.js";
export { type ProcessorRunOptions, type Progress, runCycles, runProcessor } from "./runner.js";
export { type VertexSink, VertexStream, type VertexSubscriber } from "./stream.js";
