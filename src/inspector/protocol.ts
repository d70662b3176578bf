import type { Launch } from "../durable/journal/header.js";
import type { FlowState } from "../durable/sqlite/flow-table.js";
import type { FailureText } from "../engine/watch/failure-text.js";
import type { RunStats } from "../engine/watch/stats.js";
import type { VisitEnd } from "../engine/watch/tap.js";
import type { Drawing } from "../flow/drawing/drawing.js";

// What the page is sent: server-sent events named `run` and `update`, and for a service the answers to two queries.

/** What stays the same through a run. It comes first, and again if the journal's run is resumed or replaced. */
export interface RunInfo {
  readonly name: string;
  readonly input: string;
  readonly journal: string | undefined;
  readonly isService: boolean;
  /** Whether it runs in the inspector's own process, so that its values can be sampled. */
  readonly isLive: boolean;
  /** Or why there is none. The page lays it out, so that the run does not pay for that. */
  readonly drawing: Drawing | string;
  /** For each node, by its id. */
  readonly outline: readonly OutlineEntry[];
}

/** A node's line in an indented list. */
export interface OutlineEntry {
  readonly address: string;
  /** The id of the arrow that it lies beneath. Its address need not start with that arrow's. */
  readonly caller: number | undefined;
  readonly depth: number;
  /** The part of its address that the lines above it do not give. */
  readonly name: string;
}

export interface Status {
  /** `interrupted`: its process died. */
  readonly state: RunStats["state"] | "interrupted";
  readonly stats: RunStats | undefined;
  /** Why the run failed, or why its journal cannot be read. */
  readonly problem: string | undefined;
  /** How to go on with a run that has stopped. */
  readonly resume?: Launch;
  /** All that there have been, kept or not. */
  readonly failureCount: number;
  /** How many there have been of each kind, by its number. */
  readonly kindCounts: readonly number[];
}

export interface Failure extends FailureText {
  /** Later failures have higher ids. */
  readonly id: number;
  /** The same for failures at one node that differ only in numbers, paths and quoted text. */
  readonly kind: number;
  /** `file:line` in the user's code. */
  readonly place: string | undefined;
}

/** One value's way through a step, or through a child of an arrow. */
export interface Sample {
  /** Later samples have higher ids. */
  readonly id: number;
  /** Several, for steps that went to a worker together. The input is the first's, and the result the last's. */
  readonly nodes: readonly number[];
  readonly input: string;
  readonly outcome: VisitEnd["outcome"];
  /** Or the error's message. */
  readonly result: string;
  readonly ms: number;
}

export const SAMPLES_KEPT = 5;

export interface Update extends Status {
  /** Nodes left out of the stats, in a very large flow. */
  readonly omittedNodes: number;
  /** The ids of the failures that are kept now, and those of them that this page has not had. */
  readonly kept: readonly number[];
  readonly added: readonly Failure[];
  /** Those that this page has not had. */
  readonly samples: readonly Sample[];
}

export interface ServedFlow {
  readonly id: string;
  readonly state: FlowState;
  readonly since: string;
  /** What it waits for, or why it is stranded. */
  readonly note: string;
}

/** The answer to `flows?state=STATE&after=ID`. Both are optional. */
export interface FlowList {
  readonly counts: Partial<Record<FlowState, number>>;
  readonly flows: readonly ServedFlow[];
  readonly hasMore: boolean;
}

/** The answer to `flow?id=ID`, which is `null` if there is none. */
export interface FlowDetail extends ServedFlow {
  /** The addresses of the nodes that it stands at, outermost first. */
  readonly at: readonly string[];
  readonly input: string;
  readonly result: string;
  readonly error: string;
}
