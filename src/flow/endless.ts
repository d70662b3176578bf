import type { Graph } from "../graph/graph.js";
import { Processor } from "../graph/processor.js";
import { runProcessorSync } from "../graph/runner.js";
import type { Vertex } from "../graph/vertex.js";
import type { Problem } from "./check.js";
import type { Program } from "./program.js";
import { structureOfProgram, type ArrowProperties, type NodeProperties } from "./structure.js";

type FlowVertex = Vertex<NodeProperties, ArrowProperties>;

/** How a flow is known to be able to end. Ending early lets its caller skip the rest as well. */
const NEVER = 0;
const AT_ITS_END = 1;
const EARLY = 2;

interface Knowledge {
  /** By the index of each flow's first vertex. */
  readonly endings: Uint8Array;
  learned: boolean;
  settled: boolean;
}

/** Finds out which flows can end. None is assumed to, and each cycle learns from the last until nothing changes. */
class Endings extends Processor<Knowledge> {
  override readonly order = "any";

  start(graph: Graph): Knowledge {
    return { endings: new Uint8Array(graph.vertexCount), learned: false, settled: false };
  }

  override visit(vertex: Vertex, knowledge: Knowledge): void {
    if (vertex.id !== vertex.get("flow")) return;
    const ending = endingFrom(vertex as unknown as FlowVertex, knowledge.endings);
    knowledge.learned ||= ending !== knowledge.endings[vertex.index];
    knowledge.endings[vertex.index] = ending;
  }

  override endCycle(knowledge: Knowledge): void {
    knowledge.settled = !knowledge.learned;
    knowledge.learned = false;
  }

  override isDone({ settled }: Knowledge): boolean {
    return settled;
  }

  finish({ endings }: Knowledge, graph: Graph): Graph {
    return graph.withVertexProperty("ending", endings);
  }
}

function endingFrom(first: FlowVertex, endings: Uint8Array): number {
  for (let at = first; at.type !== "end"; at = targets(at, "next")[0]) {
    if (at.get("nodeKind") === "filter" || targets(at, "failure").length > 0) return EARLY;
    const children = unavoidableChildren(at).map(({ index }) => endings[index]);
    const blocked = at.type === "branch" ? children.every((ending) => ending === NEVER) : children.includes(NEVER);
    if (blocked) return NEVER;
    if (children.includes(EARLY)) return EARLY;
  }
  return AT_ITS_END;
}

function targets(vertex: FlowVertex, arrow: ArrowProperties["arrow"]): FlowVertex[] {
  return vertex.outEdges().flatMap((edge) => (edge.get("arrow") === arrow ? [edge.to] : []));
}

/** A crossed arrow may start no child at all, and a `recover` may never be needed. */
function unavoidableChildren(vertex: FlowVertex): FlowVertex[] {
  const avoidable = vertex.type === "recover" || vertex.outEdges().some((edge) => edge.get("crossed"));
  return avoidable ? [] : targets(vertex, "dependent");
}

/** The arrows by which a flow waits for itself, with no filter, branch or join on the way that could let it end. */
export function endlessRecursions(program: Program): Problem[] {
  const graph = structureOfProgram(program);
  const result = runProcessorSync(new Endings(), graph);
  const neverEnds = (flow: number): boolean => result.vertex(flow).get("ending") === NEVER;
  return [...graph.vertices()].flatMap((arrow) =>
    unavoidableChildren(arrow)
      .filter(
        (child) => child.get("caller") !== arrow.id && neverEnds(child.get("flow")) && neverEnds(arrow.get("flow")),
      )
      .map(() => ({
        node: arrow.get("address"),
        message:
          "this cycle of dependent arrows has no way out. Put the recursion behind a branch, a filter or a mapJoin",
      })),
  );
}
