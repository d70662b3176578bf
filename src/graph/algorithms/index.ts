import type { ProcessorClass } from "../processor.js";
import { BreadthFirst } from "./breadth-first.js";
import { Clustering } from "./clustering.js";
import { CriticalPath } from "./critical-path.js";
import { LabelPropagation } from "./label-propagation.js";
import { PageRank } from "./page-rank.js";
import { ShortestPaths } from "./shortest-paths.js";
import { StrongComponents } from "./strong-components.js";
import { TopologicalLayers } from "./topological-layers.js";
import { WeakComponents } from "./weak-components.js";

/** The processors that a worker finds without a module. */
export const BUILT_INS: readonly ProcessorClass[] = [
  BreadthFirst,
  Clustering,
  CriticalPath,
  LabelPropagation,
  PageRank,
  ShortestPaths,
  StrongComponents,
  TopologicalLayers,
  WeakComponents,
];
