import type { FailureText } from "../engine/watch/failure-text.js";
import type { RunStats } from "../engine/watch/stats.js";
import type { Drawing } from "../flow/drawing/drawing.js";

// What the page is sent, as server-sent events named `run` and `update`. It sends nothing back.

/** What stays the same through a run. It comes first, and again if the journal comes to hold another run. */
export interface RunInfo {
  readonly name: string;
  readonly input: string;
  /** The file of a stored run. */
  readonly journal: string | undefined;
  /** Or why there is none. The page lays it out, so that the run does not pay for that. */
  readonly drawing: Drawing | string;
  /** For each node, by its id. */
  readonly outline: readonly OutlineEntry[];
}

/** A node's line in an indented list. */
export interface OutlineEntry {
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
}

export interface Failure extends FailureText {
  /** Later failures have higher ids. */
  readonly id: number;
}

export interface Update extends Status {
  /** Nodes left out of the stats, in a very large flow. */
  readonly omittedNodes: number;
  /** All that there have been, kept or not. */
  readonly failureCount: number;
  /** The ids of the failures that are kept now, and those of them that this page has not had. */
  readonly kept: readonly number[];
  readonly added: readonly Failure[];
}
