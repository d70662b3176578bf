import { type Column, sealColumn } from "../columns.js";
import { Graph } from "../graph.js";
import { filled, sharedInts } from "../shared-memory.js";
import { Structure } from "../structure.js";

/** The values of the `Type` column in Gephi's tables. */
export const DIRECTIONS = new Map([
  ["directed", true],
  ["undirected", false],
  ["mutual", false],
]);

/** Adds the opposite of each of `edges`, with the same properties, so that they can be followed both ways. */
export function withReversedEdges(graph: Graph, edges: number[]): Graph {
  const { ids, sources, targets } = graph.structure;
  const added = edges.filter((edge) => sources[edge] !== targets[edge]);
  const total = graph.edgeCount + added.length;
  const extend = <T>(column: Column<T>, from: Column<T>): T[] =>
    Array.from({ length: total }, (_, edge) =>
      edge < graph.edgeCount ? column[edge] : from[added[edge - graph.edgeCount]],
    );
  const structure = new Structure({
    directed: true,
    ids,
    sources: filled(sharedInts(total), extend(sources, targets)),
    targets: filled(sharedInts(total), extend(targets, sources)),
  });
  const edgeColumns = new Map(
    Array.from(graph.edgeColumns, ([key, column]) => [key, sealColumn(extend(column, column), total)]),
  );
  return new Graph({ ...graph, structure, edgeColumns });
}
