import fc from "fast-check";
import * as library from "millrace/graph";
import { type AnyGraph, type AnyProcessor, configuration, Graph, type Id } from "millrace/graph";
import { Hops, Senders, TaskTotal } from "./fixtures/processors.js";
import * as subclasses from "./fixtures/subclasses.js";

export const module = new URL("./fixtures/processors.ts", import.meta.url);

/** Runs a built-in or a fixture on this many workers, however small the graph. */
export function runOn(threads: number, processor: AnyProcessor, graph: AnyGraph): Promise<any> {
  const Subclass = threads > 0 && (subclasses as Record<string, any>)[processor.constructor.name];
  if (!Subclass) return library.runProcessor(processor, graph, { threads, module });
  const options = { threads, module: new URL("./fixtures/subclasses.js", import.meta.url) };
  return library.runProcessor(new Subclass(processor.configuration), graph, options);
}

export function graphOf(edges: Iterable<readonly [Id, Id]>, directed = true) {
  const builder = Graph.builder({ directed });
  for (const [from, to] of edges) builder.addEdge(from, to);
  return builder.build();
}

export function pathOf(length: number) {
  const builder = Graph.builder();
  for (let id = 1; id < length; id++) builder.addEdge(id - 1, id);
  return builder.build();
}

export const valuesOf = (graph: AnyGraph, key: string): any[] =>
  Array.from((graph as Graph).vertices(), (vertex) => vertex.get(key));

/** All that can be seen of a graph, as plain data. */
export const contentsOf = (graph: AnyGraph) => ({
  directed: graph.directed,
  properties: graph.properties,
  vertices: Array.from(graph.vertices(), (vertex) => vertex.toJSON()),
  edges: Array.from(graph.edges(), (edge) => edge.toJSON()),
});

/** Acyclic, and added against its topological order. */
export const project = Graph.builder({ properties: { name: "project" } })
  .addVertex("ship", { duration: 1 }, { type: "task" })
  .addVertex("review", { duration: 8 }, { type: "meeting" })
  .addVertex("build", { duration: 4 }, { type: "task" })
  .addVertex("plan", { duration: 2 }, { type: "task" })
  .addVertex(7, { duration: 0 })
  .addEdge("review", "ship", { weight: 1 })
  .addEdge("build", "ship", { weight: 5 })
  .addEdge("build", "review", { weight: 2 })
  .addEdge("plan", "build", { weight: 3 })
  .build();

/** Every built-in and both kinds of a user's own, each able to run on `project`. */
export const PROCESSORS: Record<string, () => AnyProcessor> = {
  pageRank: () => library.pageRank({ iterations: 5, damping: 0.5 }),
  breadthFirst: () => library.breadthFirst({ source: "plan" }),
  shortestPaths: () => library.shortestPaths({ source: "plan" }),
  weakComponents: library.weakComponents,
  strongComponents: library.strongComponents,
  labelPropagation: () => library.labelPropagation({ iterations: 3 }),
  clustering: library.clustering,
  topologicalLayers: library.topologicalLayers,
  criticalPath: () => library.criticalPath({ duration: "duration" }),
  TaskTotal: () => new TaskTotal(configuration({ key: "duration" })),
  Hops: () => new Hops(),
  Senders: () => new Senders(),
};

/** Small graphs whose ids are their indexes, with parallel edges and self-loops. */
export const smallGraphs = fc
  .integer({ min: 1, max: 12 })
  .chain((count) => {
    const edge = fc.tuple(fc.nat(count - 1), fc.nat(count - 1), fc.nat(9));
    return fc.tuple(fc.constant(count), fc.array(edge, { maxLength: 30, size: "max" }), fc.boolean());
  })
  .map(([count, edges, directed]) => {
    const ids = Array.from({ length: count }, (_, id) => id);
    const builder = Graph.builder({ directed });
    for (const id of ids) builder.addVertex(id);
    for (const [from, to, weight] of edges) builder.addEdge(from, to, { weight });
    const back = directed ? [] : edges.filter(([a, b]) => a !== b).map(([a, b, weight]) => [b, a, weight]);
    return { ids, arcs: [...edges, ...back], graph: builder.build() };
  });

/** A seeded graph with `count` vertices, every fifth of them without successors. */
export function scattered(count: number, edges: number) {
  let seed = 7;
  const below = (bound: number) => (seed = (seed * 48271) % 2147483647) % bound;
  const builder = Graph.builder();
  for (let id = 0; id < count; id++) builder.addVertex(id);
  while (builder.edgeCount < edges) {
    const from = below(count);
    if (from % 5 !== 4) builder.addEdge(from, below(count));
  }
  return builder.build();
}
