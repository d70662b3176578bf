import { whyTooLarge } from "../flow/drawing/limits.js";
import { drawingOf } from "../flow/drawing/notation.js";
import type { FlowGraph } from "../flow/structure.js";
import { withoutSecrets } from "../support/secrets.js";
import type { Failure, OutlineEntry, RunInfo, Sample, Status } from "./protocol.js";
import type { ServedFlows } from "./served-flows.js";

/** A run that the inspector can show. It is asked only while a page is open. */
export interface Subject {
  /** Nothing, until there is a run. */
  look(): Sight | undefined;
  /** The last page has been closed. */
  onUnwatched?(): void;
  /** Only a service has these. */
  readonly flows: ServedFlows | undefined;
}

export interface Sight extends Status {
  /** The same object for as long as it is the same run. */
  readonly run: RunInfo;
  readonly failures: readonly Failure[];
  readonly samples: readonly Sample[];
}

export const MAX_PROBLEM = 1000;
const NO_INPUT = ["undefined", "{}"];

export function describeRun(
  graph: FlowGraph,
  input: string,
  where: Pick<RunInfo, "journal" | "isService" | "isLive">,
): RunInfo {
  const drawing = drawingOf(graph);
  return {
    name: graph.get("name"),
    input: NO_INPUT.includes(input) ? "" : withoutSecrets(input),
    ...where,
    drawing: whyTooLarge(drawing) ?? drawing,
    outline: outlineOf(graph),
  };
}

/** Ids count up from 0, and a caller's is lower than its children's. */
function outlineOf(graph: FlowGraph): OutlineEntry[] {
  const outline: OutlineEntry[] = [];
  const prefixes: string[] = [];
  for (const { type, properties } of graph.vertices()) {
    const { address, caller, name } = properties;
    const junction = caller === undefined ? undefined : graph.vertex(caller).get("address");
    // The children of a fork with no name, and a node that is a child, have addresses beside their junction's.
    const prefix =
      junction === undefined ? graph.get("name") : address.startsWith(`${junction}/`) ? junction : prefixes[caller!];
    prefixes.push(prefix);
    outline.push({
      address,
      caller,
      depth: caller === undefined ? 0 : outline[caller].depth + 1,
      name: type === "input" ? "input" : address.slice(prefix.length + 1) || name,
    });
  }
  return outline;
}
