import { preview } from "../errors/message.js";
import { CycleError, GraphError } from "./errors.js";
import type { AnyGraph, Graph } from "./graph.js";
import type { Id } from "./ids.js";
import { fetchRows } from "./prefetch.js";
import type { Adjacency } from "./structure.js";
import { findStrongComponents } from "./tarjan.js";
import type { Vertex } from "./vertex.js";
import { drain, STEPS_BETWEEN_PAUSES, type Work } from "./work.js";

/**
 * The order in which a processor needs its vertices. `"topological"`: each after its predecessors, which a cyclic graph
 * cannot give. `"components"`: topological between strongly connected components. `"any"`: no sort.
 */
export type VertexOrder = "topological" | "components" | "any";

/** The indexes of the vertices, each after all its predecessors. Throws a `CycleError` if there is no such order. */
export function topologicalOrder(graph: AnyGraph): Int32Array {
  return drain(sortTopologically(graph));
}

/** The vertices of a graph in the order a processor needs, for feeding a stream by hand. */
export function verticesInOrder<V, E>(graph: Graph<V, E, unknown>, order: VertexOrder = "topological"): Vertex<V, E>[] {
  return Array.from(drain(sortVertices(graph, order)), (index) => graph.vertexAt(index));
}

export function* sortVertices(graph: AnyGraph, order: VertexOrder): Work<Int32Array> {
  if (order === "topological") return yield* sortTopologically(graph);
  if (order === "components") return (yield* findStrongComponents(graph)).order;
  if (order === "any") return allIndexes(graph.vertexCount);
  const message = `A processor's order must be "topological", "components" or "any", not ${preview(order)}`;
  throw new GraphError("INVALID_PROCESSOR", message);
}

export function allIndexes(count: number): Int32Array {
  const indexes = new Int32Array(count);
  for (let index = 0; index < count; index++) indexes[index] = index;
  return indexes;
}

/** Kahn's algorithm. `order` is also its queue: the vertices from `done` to `ready` wait for their turn. */
class TopologicalSort {
  readonly order: Int32Array;
  /** How many of each vertex's predecessors have not had their turn. */
  readonly waiting: Int32Array;
  done = 0;
  ready = 0;

  constructor({ offsets, neighbors }: Adjacency) {
    const order = (this.order = new Int32Array(offsets.length - 1));
    const waiting = (this.waiting = new Int32Array(offsets.length - 1));
    for (let entry = 0; entry < neighbors.length; entry++) waiting[neighbors[entry]]++;
    for (let vertex = 0; vertex < order.length; vertex++) if (waiting[vertex] === 0) order[this.ready++] = vertex;
  }

  advance(adjacency: Adjacency): void {
    const { offsets, neighbors } = adjacency;
    const { order, waiting } = this;
    let { done, ready } = this;
    for (let steps = 0, fetched = 0; done < ready && steps < STEPS_BETWEEN_PAUSES; done++) {
      if (done >= fetched) fetched = fetchRows(adjacency, order, done, ready);
      const vertex = order[done];
      const end = offsets[vertex + 1];
      for (let entry = offsets[vertex]; entry < end; entry++) {
        // Always written and kept only if ready: a branch here would be mispredicted once for every vertex.
        const neighbor = neighbors[entry];
        order[ready] = neighbor;
        ready += (--waiting[neighbor] - 1) >>> 31;
      }
      steps += 1 + end - offsets[vertex];
    }
    this.done = done;
    this.ready = ready;
  }
}

function* sortTopologically(graph: AnyGraph): Work<Int32Array> {
  const sort = new TopologicalSort(graph.outgoing);
  while (sort.done < sort.ready) yield sort.advance(graph.outgoing);
  if (sort.ready === graph.vertexCount) return sort.order;
  const hint = graph.directed
    ? ""
    : "It is undirected, so every edge is one; a topological order needs directed edges.";
  throw new CycleError(findCycle(graph, sort.waiting), hint);
}

/** Every vertex that still waits has a predecessor that does too, so a walk backwards among them meets itself. */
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
  return [vertex, ...walk.slice(walk.indexOf(vertex) + 1).reverse()].map((index) => graph.structure.ids[index]);
}
