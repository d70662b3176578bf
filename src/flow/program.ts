import { digest } from "../support/digest.js";
import type { Arrow, ArrowKind, Definition } from "./arrow.js";
import type { Context } from "./context.js";
import type { Behaviour } from "./node.js";

/** One arrow at one address: a position that a running flow can be at. All kinds share one shape, for speed. */
export class Site {
  readonly kind: ArrowKind;
  /** The key under which the result joins the value. */
  readonly as: string | undefined;
  /** Where a flow goes from here. `recover` sites are not on this path, and `end` points at itself. */
  next: Site = this;
  /** The first `recover` after this site. */
  recovery: Site | undefined = undefined;
  children: Plan[] = [];
  /** Whether a flow started from here can come back to this site. */
  recursive = false;
  readonly behaviour: Behaviour | undefined;
  readonly fn: ((value: unknown, context: Context) => unknown) | undefined;
  /** A step that needs nothing but a call, here or on a worker. */
  readonly plain: boolean;
  /** A step that may run on a worker, by its own `offload` or that of a join above it. */
  readonly offloaded: boolean;
  /** A step whose result is the next value as it is. */
  readonly passesResult: boolean;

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
    this.plain = behaviour !== undefined && hasNoPolicy(behaviour);
    this.offloaded =
      behaviour !== undefined && (behaviour.options.offload ?? (plan.offloaded && !isCentral(behaviour)));
    this.passesResult = this.as === undefined && behaviour?.kind !== "filter";
  }
}

/** A site of kind `step`. */
export interface StepSite extends Site {
  readonly behaviour: Behaviour;
  readonly fn: (value: unknown, context: Context) => unknown;
}

/** Whether nothing but the choice of a thread stands between a flow and this node's function. */
function hasNoPolicy(behaviour: Behaviour): boolean {
  return !isCentral(behaviour) && (behaviour.options.retry ?? behaviour.options.timeoutMs) === undefined;
}

/** Whether something about the node must be decided in one place for the whole run. */
export function isCentral({ kind, options }: Behaviour): boolean {
  return (
    (kind !== "plain" && kind !== "filter") || (options.concurrency ?? options.limit) !== undefined || !!options.cache
  );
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
  /** Whether it lies within a join that has `offload`. */
  readonly offloaded: boolean;

  constructor(
    readonly definition: Definition,
    readonly address: string,
    /** The arrow that first led here. */
    readonly caller: Site | undefined,
  ) {
    this.depth = caller ? caller.plan.depth + 1 : 0;
    this.offloaded =
      caller !== undefined && !isDispatch(caller) && (caller.arrow.options.offload ?? caller.plan.offloaded);
  }
}

/** A compiled flow. It is the same for every run, and in every thread that compiles the same flow. */
export class Program {
  readonly offloads: boolean;
  readonly dispatches: boolean;
  readonly caches: boolean;
  /** Its first `waitFor`. */
  readonly signalled: Site | undefined;
  private hash: string | undefined;

  constructor(
    readonly root: Plan,
    readonly plans: readonly Plan[],
    /** Indexed by id. */
    readonly sites: readonly Site[],
  ) {
    this.offloads = sites.some((site) => site.offloaded || site.arrow.options.offload);
    this.dispatches = sites.some(isDispatch);
    this.caches = sites.some(({ behaviour }) => behaviour?.options.cache || behaviour?.options.remember);
    // A worker's excerpt of a program has holes, which `find` would visit.
    this.signalled = sites.filter(({ kind }) => kind === "waitFor")[0];
  }

  /** One line for each site, with all that gives a position or a stored value its meaning. Policies are left out. */
  outline(): string[] {
    return this.sites.map((site) => {
      const children = site.children.map((plan, index) => `${site.arrow.labels?.[index] ?? ""}>${plan.first.id}`);
      return [site.kind, site.address, ...traitsOf(site), ...children].join(" ");
    });
  }

  get fingerprint(): string {
    return (this.hash ??= digest(this.outline().join("\n")));
  }
}

export function isDispatch({ kind }: Site): boolean {
  return kind === "dispatch" || kind === "mapDispatch";
}

/** The options of a site that decide what its stored values mean. */
export function traitsOf({ arrow, behaviour }: Site): string[] {
  const { as, ordered, onError, distinctBy, maxDepth, priority } = arrow.options;
  const traits = [
    behaviour?.kind !== "plain" && behaviour?.kind,
    behaviour?.options.key && "keyed",
    as !== undefined && `as ${as}`,
    ordered === false && "unordered",
    onError && "onError",
    distinctBy && "distinct",
    maxDepth !== undefined && "maxDepth",
    priority && "priority",
  ];
  return traits.filter((trait) => typeof trait === "string");
}
