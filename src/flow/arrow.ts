import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { FlowError } from "../errors/flow-error.js";
import type { Context } from "./context.js";
import type { Behaviour } from "./node.js";
import type { Into, Key, MaxFailures, Numeric } from "./options.js";

/** The options of all arrows together, without the types that tie them to a flow's values. */
export interface ArrowSettings {
  readonly name?: string;
  readonly as?: string;
  readonly share?: boolean;
  readonly concurrency?: Numeric;
  readonly ordered?: boolean;
  readonly pure?: boolean;
  readonly into?: Into<unknown, unknown, unknown>;
  readonly onError?: Into<unknown, unknown, unknown>;
  readonly distinctBy?: (input: unknown) => Key;
  readonly until?: (result: unknown) => unknown;
  readonly when?: (error: FlowError) => boolean;
  readonly duration?: string;
  readonly offload?: boolean;
  readonly maxFailures?: MaxFailures;
  readonly maxDepth?: Numeric;
  readonly maxItems?: Numeric;
  readonly priority?: (input: unknown) => number;
  readonly timeoutMs?: Numeric;
}

/** What a site in a flow does. `input` and `end` are added by the compiler; the rest are the builder's methods. */
export type ArrowKind =
  | "input"
  | "step"
  | "call"
  | "branch"
  | "loop"
  | "recover"
  | "forkJoin"
  | "mapJoin"
  | "collect"
  | "graphJoin"
  | "dispatch"
  | "mapDispatch"
  | "gather"
  | "sleep"
  | "waitFor"
  | "end";

/** One call of a builder method, as given. Nothing is checked or resolved until the flow is compiled. */
export interface Arrow {
  readonly kind: ArrowKind;
  readonly options: ArrowSettings;
  /** Flows, nodes or callbacks. */
  readonly children: readonly unknown[];
  /** Makes the empty flow that a callback among them is given. */
  readonly emptyFlow?: () => FlowValue;
  /** The name of each child of a `branch` or `forkJoin`. */
  readonly labels?: readonly string[];
  /** What the arrow gets from the value: the items, the graph, the name of a branch, or how long to sleep. */
  readonly select?: (value: unknown, context: Context) => unknown;
  readonly behaviour?: Behaviour;
  readonly gate?: Gate;
}

/** Lets the reader of a `stream` hold back its join. */
export interface Gate {
  readonly isOpen: boolean;
  /** Set by the join: what to call when the gate has opened. */
  onOpen: (() => void) | undefined;
}

/** A flow as a list that shares its beginning with the flows it was built from, so that each method costs O(1). */
export interface Definition {
  /** Missing for the flow that a child callback is given. */
  readonly name: string | undefined;
  readonly schema: StandardSchemaV1 | undefined;
  readonly options: object;
  readonly last: Arrow | undefined;
  readonly before: Definition | undefined;
}

/** What every flow is, apart from the methods that extend it. */
export class FlowValue {
  constructor(readonly definition: Definition) {}
}

export function arrowsOf(definition: Definition): Arrow[] {
  const arrows: Arrow[] = [];
  for (let at: Definition | undefined = definition; at?.last; at = at.before) arrows.push(at.last);
  return arrows.reverse();
}
