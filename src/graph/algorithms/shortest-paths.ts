import { preview } from "../../errors/message.js";
import type { Column } from "../columns.js";
import { GraphError } from "../errors.js";
import type { Graph } from "../graph.js";
import type { Id } from "../ids.js";
import { checkOptions, PROPERTY_NAME, VERTEX_ID } from "../options.js";
import { BuiltInProcessor, configuration } from "../processor.js";
import { STEPS_BETWEEN_PAUSES, type Work } from "../work.js";
import { costOf, noSuchProperty } from "./costs.js";
import { Frontier } from "./frontier.js";
import type { WithVertexProperty } from "./results.js";

/** Options of {@link shortestPaths}. */
export interface ShortestPathsOptions {
  /** The id of the vertex to start from. */
  readonly source: Id;
  /** The property that holds every edge's length. `weight` by default; if the edges hold no numbers, each counts 1. */
  readonly weight?: string;
}

interface State {
  readonly source: number;
  readonly distances: Float64Array;
}

/** Such as `12`, `1,5`, `$3` or `12 km`. */
const AMOUNT_TEXT = /^[^\p{L}\d#]{0,3}\d/u;
const RULES = { source: VERTEX_ID, weight: PROPERTY_NAME };

/** The processor behind {@link shortestPaths}. Dijkstra's search picks its own order, so it runs when the cycle ends. */
export class ShortestPaths extends BuiltInProcessor<State, WithVertexProperty<"distance", number>> {
  override readonly order = "any";
  private readonly options = checkOptions<ShortestPathsOptions>(
    "shortestPaths",
    this.configuration.properties,
    RULES,
    "source",
  );
  private readonly weight = this.options.weight ?? "weight";

  start(graph: Graph): State {
    if (graph.edgeCount > 0 && !graph.edgeColumns.has(this.weight)) {
      if (this.options.weight !== undefined) throw noSuchProperty("edge", this.weight, graph.edgeKeys);
      refuseOtherWeights(graph);
    }
    return { source: graph.vertex(this.options.source).index, distances: new Float64Array(graph.vertexCount) };
  }

  override *endCycle({ source, distances }: State, graph: Graph): Iterable<void> {
    const weights = yield* this.weightsByEntry(graph);
    const frontier = new Frontier(distances.fill(Infinity));
    frontier.lower(source, 0);
    while (frontier.size > 0) yield settle(frontier, distances, weights, graph);
  }

  finish(state: State, graph: Graph): WithVertexProperty<"distance", number> {
    return graph.withVertexProperty("distance", state.distances);
  }

  /** Checks every weight, reachable or not, and lays them out as `graph.outgoing.neighbors` is. */
  private *weightsByEntry(graph: Graph): Work<Float64Array> {
    const { offsets, neighbors } = graph.outgoing;
    const { sources, targets, ids } = graph.structure;
    const key = this.weight;
    const column = graph.edgeColumns.get(key);
    const weights = new Float64Array(neighbors.length);
    if (!column) return weights.fill(1);
    const next = offsets.slice();
    let edge = 0;
    const describe = (): string => `The edge from ${preview(ids[sources[edge]])} to ${preview(ids[targets[edge]])}`;
    for (; edge < sources.length; edge++) {
      const weight = costOf(column[edge], key, describe);
      weights[next[sources[edge]]++] = weight;
      if (!graph.directed && sources[edge] !== targets[edge]) weights[next[targets[edge]]++] = weight;
      if (edge % STEPS_BETWEEN_PAUSES === 0) yield;
    }
    return weights;
  }
}

/** Counting each edge as 1 is right only if nothing on the edges could be a length under another name. */
function refuseOtherWeights({ edgeColumns }: Graph): void {
  const candidates = [...edgeColumns].filter(([key, column]) => key !== "id" && holdsAmount(column));
  if (candidates.length === 0) return;
  const names = candidates.slice(0, 20).map(([key]) => preview(key));
  const advice = "Name the one that holds the length with `weight`, or use a breadth-first search to count edges";
  throw new GraphError("INVALID_PROPERTY", `No edge has a weight, but they have ${names.join(", ")}. ${advice}`);
}

function holdsAmount(column: Column): boolean {
  return Array.prototype.some.call(column, (value: unknown) =>
    typeof value === "string" ? AMOUNT_TEXT.test(value) : typeof value === "number" || typeof value === "bigint",
  );
}

function settle(frontier: Frontier, distances: Float64Array, weights: Float64Array, graph: Graph): void {
  const { offsets, neighbors } = graph.outgoing;
  for (let steps = 0; frontier.size > 0 && steps < STEPS_BETWEEN_PAUSES;) {
    const vertex = frontier.takeNearest();
    const end = offsets[vertex + 1];
    for (let entry = offsets[vertex]; entry < end; entry++) {
      const distance = distances[vertex] + weights[entry];
      if (distance < distances[neighbors[entry]]) frontier.lower(neighbors[entry], distance);
    }
    steps += 1 + end - offsets[vertex];
  }
}

/** Writes the least total weight from `source` to each vertex as `distance`, `Infinity` where there is no way. */
export function shortestPaths(options: ShortestPathsOptions): ShortestPaths {
  return new ShortestPaths(configuration(options));
}
