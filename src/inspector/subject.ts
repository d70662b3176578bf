import { whyTooLarge } from "../flow/drawing/limits.js";
import { drawingOf } from "../flow/drawing/notation.js";
import type { FlowGraph } from "../flow/structure.js";
import { withoutSecrets } from "../support/secrets.js";
import type { Failure, OutlineEntry, RunInfo, Status } from "./protocol.js";

/** A run that the inspector can show. It is asked only while a page is open. */
export interface Subject {
  /** Nothing, until there is a run. */
  look(): Sight | undefined;
}

export interface Sight extends Status {
  /** The same object for as long as it is the same run. */
  readonly run: RunInfo;
  readonly failureCount: number;
  readonly failures: readonly Failure[];
}

const NO_INPUT = ["undefined", "{}"];

export function describeRun(graph: FlowGraph, input: string, journal?: string): RunInfo {
  const drawing = drawingOf(graph);
  return {
    name: graph.get("name"),
    input: NO_INPUT.includes(input) ? "" : withoutSecrets(input),
    journal,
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
      depth: caller === undefined ? 0 : outline[caller].depth + 1,
      name: type === "input" ? "input" : address.slice(prefix.length + 1) || name,
    });
  }
  return outline;
}
