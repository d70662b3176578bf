import type { Graph } from "../graph.js";
import type { Structure } from "../structure.js";

const scratches = new WeakMap<Structure, Int32Array>();

/**
 * A zero for each vertex, to count or mark in. Leave it zeroed again before the batch ends. It belongs to this thread
 * and not to a state, which would carry it between threads in every cycle.
 */
export function scratchFor(graph: Graph): Int32Array {
  let scratch = scratches.get(graph.structure);
  if (!scratch) scratches.set(graph.structure, (scratch = new Int32Array(graph.vertexCount)));
  return scratch;
}
