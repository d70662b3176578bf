import type { Properties } from "../columns.js";
import type { AnyGraph, Graph } from "../graph.js";
import type { ReadGraphOptions, WriteGraphOptions } from "./options.js";

/**
 * Reads an edge list, an adjacency list, CSV, node-link JSON (networkx, D3, graphology), GraphML or GEXF. The file is
 * streamed, and may be gzipped; `-` is standard input. Bad content throws a `FileError` that names the line.
 *
 * `V`, `E` and `G` state the properties that you expect, and are not checked.
 *
 * @example await readGraph<{ seconds: number }>("edges.csv", { vertices: "tasks.csv" })
 */
export async function readGraph<V = Properties, E = Properties, G = Properties>(
  path: string,
  options: ReadGraphOptions = {},
): Promise<Graph<V, E, G>> {
  const { read } = await import("./read.js");
  return (await read(path, options)) as Graph<V, E, G>;
}

/**
 * Writes an edge list, CSV, node-link JSON, GraphML, GEXF or DOT, gzipped if the name ends in `.gz`; `-` is standard
 * output. If it fails, a file that was there stays as it was.
 *
 * @example await writeGraph("ranks.gexf", ranks)
 */
export async function writeGraph(path: string, graph: AnyGraph, options: WriteGraphOptions = {}): Promise<void> {
  const { write } = await import("./write.js");
  await write(path, graph, options);
}
