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

/** The vertices with the lowest finite values, or with `sign` -1 the highest. Only those that may be shown are sorted by id. */
function leaders(graph: Graph, key: string, sign: 1 | -1, top: number): Row[] {
  const { ids } = graph.structure;
  const values = columnOf<number>(graph, key);
  const scores = Float64Array.from(values, (value) => sign * value);
  const cutOff = Math.min(scores.toSorted()[top - 1] ?? Infinity, Number.MAX_VALUE);
  const candidates: number[] = [];
  for (let vertex = 0; top > 0 && vertex < scores.length; vertex++)
    if (scores[vertex] <= cutOff) candidates.push(vertex);
  candidates.sort((a, b) => scores[a] - scores[b] || compareIds(ids[a], ids[b]));
  return candidates.slice(0, top).map((vertex) => rowFor(graph, vertex, key, values[vertex]));
}

/** How many vertices have each value. */
function sizes(graph: Graph, key: string): [value: Id, size: number][] {
  const values = columnOf<Id>(graph, key);
  const counts = new Map<Id, number>();
  for (let vertex = 0; vertex < values.length; vertex++)
    counts.set(values[vertex], (counts.get(values[vertex]) ?? 0) + 1);
  return [...counts];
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

export function groups(key: string, plural: string): Summarize {
  return (result, top) => {
    const all = sizes(result, key).sort(([a, aSize], [b, bSize]) => bSize - aSize || compareIds(a, b));
    return {
      totals: { [plural]: all.length },
      top: all.slice(0, top).map(([value, size]) => ({ [key]: value, size })),
    };
  };
}

export const layers: Summarize = (result, top) => {
  const all = sizes(result, "layer").sort(([a], [b]) => compareIds(a, b));
  return { totals: { layers: all.length }, top: all.slice(0, top).map(([layer, size]) => ({ layer, size })) };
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
