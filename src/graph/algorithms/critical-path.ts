import { preview } from "../../errors/message.js";
import type { Properties } from "../columns.js";
import type { Graph } from "../graph.js";
import type { Id } from "../ids.js";
import { checkOptions, PROPERTY_NAME } from "../options.js";
import { BuiltInProcessor, configuration } from "../processor.js";
import { costOf, noSuchProperty } from "./costs.js";

/** Options of {@link criticalPath}. */
export interface CriticalPathOptions {
  /** The property that holds how long each vertex takes. `duration` by default. */
  readonly duration?: string;
}

type Result = Graph<Properties, Properties, Properties & { length: number; path: Id[] }>;

interface State {
  /** The earliest that each vertex can end, and the predecessor that it waits for longest. */
  readonly ends: Float64Array;
  readonly waitsFor: Int32Array;
  last: number;
}

const NONE = -1;

const RULES = { duration: PROPERTY_NAME };

/** The processor behind {@link criticalPath}. */
export class CriticalPath extends BuiltInProcessor<State, Result> {
  private readonly options = checkOptions<CriticalPathOptions>("criticalPath", this.configuration.properties, RULES);
  private readonly duration = this.options.duration ?? "duration";

  start(graph: Graph): State {
    if (graph.vertexCount > 0 && !graph.vertexColumns.has(this.duration)) {
      throw noSuchProperty("vertex", this.duration, graph.vertexKeys);
    }
    const waitsFor = new Int32Array(graph.vertexCount).fill(NONE);
    return { ends: new Float64Array(graph.vertexCount), waitsFor, last: NONE };
  }

  override visitBatch(indexes: Int32Array, state: State, graph: Graph): void {
    const { ends, waitsFor } = state;
    const { offsets, neighbors } = graph.incoming;
    const leaving = graph.outgoing.offsets;
    const durations = graph.vertexColumns.get(this.duration)!;
    let vertex = 0;
    const describe = (): string => `Vertex ${preview(graph.structure.ids[vertex])}`;
    for (let at = 0; at < indexes.length; at++) {
      vertex = indexes[at];
      let start = 0;
      let latest = NONE;
      for (let entry = offsets[vertex], stop = offsets[vertex + 1]; entry < stop; entry++) {
        if (latest !== NONE && ends[neighbors[entry]] <= start) continue;
        latest = neighbors[entry];
        start = ends[latest];
      }
      const end = (ends[vertex] = start + costOf(durations[vertex], this.duration, describe));
      waitsFor[vertex] = latest;
      if (leaving[vertex] === leaving[vertex + 1] && (state.last === NONE || end > ends[state.last]))
        state.last = vertex;
    }
  }

  finish({ ends, waitsFor, last }: State, graph: Graph): Result {
    const path: Id[] = [];
    for (let vertex = last; vertex !== NONE; vertex = waitsFor[vertex]) path.push(graph.structure.ids[vertex]);
    return graph.withProperties({ length: last === NONE ? 0 : ends[last], path: path.reverse() });
  }
}

/** Writes on the graph the `path` of ids whose durations have the largest sum, and that sum as `length`. */
export function criticalPath(options: CriticalPathOptions = {}): CriticalPath {
  return new CriticalPath(configuration(options));
}
