import { preview } from "../../errors/message.js";
import { GraphError } from "../errors.js";
import type { AnyGraph } from "../graph.js";
import { vertexColumnsBesideId } from "./contents.js";
import { valueText } from "./values.js";

/** These describe a file and are no part of its data. */
const METADATA = ["name", "title", "description", "creator", "keywords"];

/** Refuses to lose what a file of edges alone cannot hold. */
export function checkEdgesSuffice(graph: AnyGraph): void {
  const refuse = (lost: string): never => {
    const advice = "Name a second file with `vertices`, set `vertices: false`, or use json, graphml or gexf";
    throw new GraphError("INVALID_OPTION", `A file of edges alone would lose ${lost}. ${advice}`);
  };
  for (const key of vertexColumnsBesideId(graph).keys()) refuse(`the vertex property ${preview(key)}`);
  const { sources, targets, ids } = graph.structure;
  const hasEdge = new Uint8Array(graph.vertexCount);
  for (let edge = 0; edge < sources.length; edge++) hasEdge[sources[edge]] = hasEdge[targets[edge]] = 1;
  const alone = hasEdge.indexOf(0);
  if (alone >= 0) refuse(`the vertex ${preview(ids[alone])}, which has no edge`);
}

/** Refuses to lose a property of the graph itself, such as the result of `criticalPath`. */
export function checkNoOwnProperties(graph: AnyGraph): void {
  for (const [key, value] of Object.entries(graph.properties as object)) {
    if (METADATA.includes(key) || !valueText(value)) continue;
    const advice = "Set `properties: false` to leave it out, or use json, graphml or gexf";
    throw new GraphError(
      "INVALID_OPTION",
      `A file of edges would lose the graph's own property ${preview(key)}. ${advice}`,
    );
  }
}
