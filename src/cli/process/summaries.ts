import { compareIds, type Id } from "../../graph/ids.js";
import type { Graph } from "../../graph/index.js";

type Row = Record<string, Id>;

/** The part of a result that is worth a screen. */
export interface Summary {
  /** Figures for the graph as a whole. */
  readonly totals: Record<string, number>;
  readonly top: Row[];
}

type Summarize = (result: Graph, top: number) => Summary;

function columnOf<T>(graph: Graph, key: string): ArrayLike<T> {
  return (graph.vertexColumns.get(key) ?? []) as ArrayLike<T>;
}

/** Files often number their vertices and name them in a label. */
function rowFor(graph: Graph, index: number, key: string, value: number): Row {
  const vertex = graph.vertexAt(index);
  const label = vertex.get("label");
  return { id: vertex.id, ...(typeof label === "string" && { label }), [key]: value };
}

/** The first `top` of the eligible indexes below `count`, without sorting the rest. */
function firstBy(
  count: number,
  top: number,
  isEligible: (index: number) => boolean,
  compare: (a: number, b: number) => number,
): number[] {
  let kept: number[] = [];
  let worst: number | undefined;
  for (let index = 0; index < count && top > 0; index++) {
    if (!isEligible(index) || (worst !== undefined && compare(index, worst) > 0)) continue;
    if (kept.push(index) < 2 * top) continue;
    kept = kept.sort(compare).slice(0, top);
    worst = kept[top - 1];
  }
  return kept.sort(compare).slice(0, top);
}

/** The vertices with the lowest finite values, or with `sign` -1 the highest. */
function leaders(graph: Graph, key: string, sign: 1 | -1, top: number): Row[] {
  const { ids } = graph.structure;
  const values = columnOf<number>(graph, key);
  const compare = (a: number, b: number): number => sign * (values[a] - values[b]) || compareIds(ids[a], ids[b]);
  const first = firstBy(values.length, top, (vertex) => Number.isFinite(values[vertex]), compare);
  return first.map((vertex) => rowFor(graph, vertex, key, values[vertex]));
}

/** How many vertices there are in each group, and how many groups have any. No group's number passes the vertices'. */
function sizesOf(graph: Graph, groupOf: (vertex: number) => number): { sizes: Int32Array; count: number } {
  const sizes = new Int32Array(graph.vertexCount);
  let count = 0;
  for (let vertex = 0; vertex < sizes.length; vertex++) if (sizes[groupOf(vertex)]++ === 0) count++;
  return { sizes, count };
}

export function highest(key: string): Summarize {
  return (result, top) => ({ totals: {}, top: leaders(result, key, -1, top) });
}

export function nearest(key: string): Summarize {
  return (result, top) => {
    const reached = Float64Array.from(columnOf<number>(result, key)).filter(Number.isFinite);
    const farthest = reached.reduce((a, b) => Math.max(a, b), 0);
    return { totals: { reached: reached.length, farthest }, top: leaders(result, key, 1, top) };
  };
}

/** A group is named by the id of a vertex. */
export function groups(key: string, plural: string): Summarize {
  return (result, top) => {
    const { structure } = result;
    const { ids } = structure;
    const names = columnOf<Id>(result, key);
    const { sizes, count } = sizesOf(result, (vertex) => structure.indexOf(names[vertex]));
    const compare = (a: number, b: number): number => sizes[b] - sizes[a] || compareIds(ids[a], ids[b]);
    const largest = firstBy(sizes.length, top, (group) => sizes[group] > 0, compare);
    return { totals: { [plural]: count }, top: largest.map((group) => ({ [key]: ids[group], size: sizes[group] })) };
  };
}

export const layers: Summarize = (result, top) => {
  const layerOf = columnOf<number>(result, "layer");
  const { sizes, count } = sizesOf(result, (vertex) => layerOf[vertex]);
  const shown = sizes.subarray(0, Math.min(top, count));
  return { totals: { layers: count }, top: Array.from(shown, (size, layer) => ({ layer, size })) };
};

export const path: Summarize = (result, top) => {
  const ids = result.get("path") as Id[];
  const rows = ids.slice(0, top).map((id, step) => rowFor(result, result.vertex(id).index, "step", step));
  return { totals: { length: result.get("length") as number, steps: ids.length }, top: rows };
};

/** Puts each vertex's place on the critical path on the vertex, where every format can keep it. */
export function withSteps(result: Graph): Graph {
  const steps = new Map((result.get("path") as Id[]).map((id, step) => [id, step]));
  return result.withVertexProperty("step", ({ id }) => steps.get(id));
}

/** In a file `label` is usually a vertex's name. If so it stays, and what was found is written as `community`. */
export function keepingLabels(result: Graph, input: Graph): Graph {
  return input.vertexColumns.has("label") ? input.withVertexProperty("community", columnOf(result, "label")) : result;
}
