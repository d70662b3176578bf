export type { GraphBuilder, GraphOptions } from "./builder.js";
export type { Properties } from "./columns.js";
export { CycleError, GraphError, type GraphErrorCode, StateError } from "./errors.js";
export type { Field, ItemFields } from "./from-items.js";
export { type AnyGraph, Graph } from "./graph.js";
export type { Id } from "./ids.js";
export type { Adjacency } from "./structure.js";
export type { Edge, Vertex } from "./vertex.js";
export { FileError, type FileErrorCode } from "../formats/file-error.js";
export { readGraph, writeGraph } from "./formats/index.js";
export type {
  ColumnType,
  ReadableGraphFormat,
  ReadGraphOptions,
  VertexFile,
  WritableGraphFormat,
  WriteGraphOptions,
} from "./formats/options.js";
