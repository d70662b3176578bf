import type { AnyGraph } from "../graph.js";
import type { AnyProcessor, ProcessorClass } from "../processor.js";
import { BreadthFirst } from "./breadth-first.js";
import { Clustering } from "./clustering.js";
import { CriticalPath } from "./critical-path.js";
import { LabelPropagation } from "./label-propagation.js";
import { PageRank } from "./page-rank.js";
import { ShortestPaths } from "./shortest-paths.js";
import { StrongComponents } from "./strong-components.js";
import { TopologicalLayers } from "./topological-layers.js";
import { WeakComponents } from "./weak-components.js";

/**
 * Each built-in, with the number of vertices and edges from which splitting it saves more time than it takes to start
 * the workers. A search or a sort cannot be split, and merging components costs more than finding them.
 */
const WORTH_SPLITTING = new Map<ProcessorClass, number>([
  [BreadthFirst, Infinity],
  [Clustering, 2e6],
  [CriticalPath, Infinity],
  [LabelPropagation, 2e6],
  [PageRank, 3e6],
  [ShortestPaths, Infinity],
  [StrongComponents, Infinity],
  [TopologicalLayers, Infinity],
  [WeakComponents, Infinity],
]);

/** The processors that a worker finds without a module. */
export const BUILT_INS: readonly ProcessorClass[] = [...WORTH_SPLITTING.keys()];

/** What a user's own class costs is unknown, so it is always taken to gain. */
export function gainsFromThreads(processor: AnyProcessor, graph: AnyGraph): boolean {
  return graph.vertexCount + graph.edgeCount >= (WORTH_SPLITTING.get(processor.constructor as ProcessorClass) ?? 0);
}
