import * as dagre from "@dagrejs/dagre";
import type { Point, Size } from "./geometry.js";

// The package's own declarations do not resolve under `module: NodeNext`, so the part in use is declared here.

/** `layout` adds the route, and the middle of the label. */
export interface EdgeLabel extends Partial<Size>, Partial<Point> {
  readonly weight: number;
  readonly labelpos?: "r";
  readonly labeloffset?: number;
  readonly points?: readonly Point[];
}

export interface LayeredGraph {
  setGraph(gaps: { ranksep: number; nodesep: number; edgesep: number }): this;
  setNode(key: string, size: Size): this;
  setParent(key: string, parent: string): this;
  setEdge(from: string, to: string, label: EdgeLabel, name: string): this;
  /** Its middle and its size, after `layout`. */
  node(key: string): Point & Size;
}

interface Dagre {
  Graph: new (options: { compound: boolean; multigraph: boolean }) => LayeredGraph;
  layout: (graph: LayeredGraph, options: { constraints: { left: string; right: string }[] }) => void;
}

export const { Graph, layout } = dagre as Dagre;
