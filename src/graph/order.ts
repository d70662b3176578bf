import { CycleError } from "./errors.js";
import type { AnyGraph } from "./graph.js";
import type { Id } from "./ids.js";

/** The indexes of the vertices, each after all its predecessors. Throws a `CycleError` if there is no such order. */
export function topologicalOrder(graph: AnyGraph): Int32Array {
  const { offsets, neighbors } = graph.outgoing;
  const entering = graph.incoming.offsets;
  const order = new Int32Array(graph.vertexCount);
  const waiting = new Int32Array(order.length);
  let ready = 0;
  for (let vertex = 0; vertex < order.length; vertex++) {
    waiting[vertex] = entering[vertex + 1] - entering[vertex];
    if (waiting[vertex] === 0) order[ready++] = vertex;
  }
  for (let done = 0; done < ready; done++) {
    const vertex = order[done];
    for (let entry = offsets[vertex]; entry < offsets[vertex + 1]; entry++) {
      if (--waiting[neighbors[entry]] === 0) order[ready++] = neighbors[entry];
    }
  }
  if (ready < order.length) throw new CycleError(findCycle(graph, waiting));
  return order;
}

function findCycle(graph: AnyGraph, waiting: Int32Array): Id[] {
  const { offsets, neighbors } = graph.incoming;
  const walk: number[] = [];
  const seen = new Uint8Array(waiting.length);
  let vertex = waiting.findIndex((count) => count > 0);
  while (!seen[vertex]) {
    seen[vertex] = 1;
    walk.push(vertex);
    let entry = offsets[vertex];
    while (waiting[neighbors[entry]] === 0) entry++;
    vertex = neighbors[entry];
  }
  return [vertex, ...walk.slice(walk.indexOf(vertex) + 1).reverse()].map((index) => graph.structure.idAt(index));
}
