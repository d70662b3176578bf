import { digest } from "../support/digest.js";
import type { Arrow, ArrowKind, Definition } from "./arrow.js";
import type { Context } from "./context.js";
import type { Behaviour } from "./node.js";

/** One arrow at one address: a position that a running flow can be at. All kinds share one shape, for speed. */
export class Site {
  readonly kind: ArrowKind;
  /** The key under which the result joins the value. */
  as: string | undefined;
  /** Where a flow goes from here. `recover` sites are not on this path, and `end` points at itself. */
  next: Site = this;
  /** The first `recover` after this site. */
  recovery: Site | undefined = undefined;
  children: Plan[] = [];
  /** Whether a flow started from here can come back to this site. */
  recursive = false;
  readonly behaviour: Behaviour | undefined;
  readonly fn: ((value: unknown, context: Context) => unknown) | undefined;
  /** A step that needs nothing but a call, so that it can be fused with its neighbours. */
  readonly plain: boolean;
  /** A step whose result is the next value as it is. */
  passesResult: boolean;
  /** Kept here by the engine, since they outlive a run: how often the step ran unfused and since when, whether it last returned a thenable, and the fused function that starts with it. */
  visits = 0;
  countingSince = -Infinity;
  waits = false;
  fused: ((fiber: never, value: unknown) => unknown) | undefined = undefined;

  constructor(
    readonly id: number,
    readonly address: string,
    readonly arrow: Arrow,
    readonly plan: Plan,
  ) {
    const { behaviour } = arrow;
    this.kind = arrow.kind;
    this.behaviour = behaviour;
    this.fn = behaviour?.fn as Site["fn"];
    // A batch's result is an array; `as` applies to each member afterwards.
    this.as = behaviour?.kind === "batched" ? undefined : arrow.options.as;
    this.plain = behaviour !== undefined && isPlain(behaviour);
    this.passesResult = this.as === undefined && behaviour?.kind !== "filter";
  }
}

/** A site of kind `step`. */
export interface StepSite extends Site {
  readonly behaviour: Behaviour;
  readonly fn: (value: unknown, context: Context) => unknown;
}

/** Whether nothing but the choice of a thread stands between a flow and this node's function. */
export function hasNoPolicy({ kind, options }: Behaviour): boolean {
  const policy = options.concurrency ?? options.limit ?? options.retry ?? options.timeoutMs;
  return (kind === "plain" || kind === "filter") && policy === undefined;
}

function isPlain(behaviour: Behaviour): boolean {
  return hasNoPolicy(behaviour) && !behaviour.options.offload;
}

/** A flow at one address. A recursive arrow points back at a plan above it, so the plans form a tree with back edges. */
export class Plan {
  /** In the order written, from `input` (if there is a schema or a `recover`) to `end`. */
  readonly sites: Site[] = [];
  first!: Site;
  /** Every arrow that leads here. */
  readonly callers: Site[] = [];
  /** The topmost plan of the recursion that this plan is part of; itself if there is none. */
  cycleHead: Plan = this;
  readonly depth: number;

  constructor(
    readonly definition: Definition,
    readonly address: string,
    /** The arrow that first led here. */
    readonly caller: Site | undefined,
  ) {
    this.depth = caller ? caller.plan.depth + 1 : 0;
  }
}

/** A compiled flow. It is the same for every run, and in every thread that compiles the same flow. */
export class Program {
  readonly offloads: boolean;
  readonly dispatches: boolean;
  private hash: string | undefined;

  constructor(
    readonly root: Plan,
    readonly plans: readonly Plan[],
    /** Indexed by id. */
    readonly sites: readonly Site[],
  ) {
    this.offloads = sites.some((site) => site.behaviour?.options.offload);
    this.dispatches = sites.some(isDispatch);
  }

  /** One line for each site, with all that gives a position or a stored value its meaning. Policies are left out. */
  outline(): string[] {
    return this.sites.map(({ kind, address, arrow, behaviour, children }) => {
      const { as, ordered, onError, distinctBy } = arrow.options;
      const traits = [
        behaviour?.kind !== "plain" && behaviour?.kind,
        behaviour?.options.key && "keyed",
        as !== undefined && `as ${as}`,
        ordered === false && "unordered",
        onError && "onError",
        distinctBy && "distinct",
        ...children.map((plan, index) => `${arrow.labels?.[index] ?? ""}>${plan.first.id}`),
      ];
      return [kind, address, ...traits.filter(Boolean)].join(" ");
    });
  }

  get fingerprint(): string {
    return (this.hash ??= digest(this.outline().join("\n")));
  }
}

export function isDispatch({ kind }: Site): boolean {
  return kind === "dispatch" || kind === "mapDispatch";
}
