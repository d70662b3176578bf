/** Decides which joins can send many items to a worker as one call. */
import { isCentral, isDispatch, type Plan, type Site } from "../../flow/program.js";

export interface Travel {
  /** Whether the join has `offload` itself, so that the user's source and collector callbacks may move. */
  readonly movesCallbacks: boolean;
  /** Whether a worker can run the whole child flow, and whether it may under a journal, where only the end is stored. */
  readonly isWhole: boolean;
  readonly isPure: boolean;
  /** Whether the child is nothing but steps, which can also travel an item at a time. */
  readonly isLinear: boolean;
  /** What a worker's calls for this join are known by. */
  readonly route: readonly [end: Site];
}

const known = new WeakMap<Site, Travel | undefined>();

/** `undefined` for a join that has no use for parts. */
export function travelOf(join: Site): Travel | undefined {
  if (!known.has(join)) known.set(join, analyse(join));
  return known.get(join);
}

function analyse({ kind, arrow, children: [child] }: Site): Travel | undefined {
  if (kind !== "mapJoin" || arrow.gate) return undefined;
  const steps = child.sites.slice(0, -1);
  const movesCallbacks = arrow.options.offload === true;
  const isLinear = steps.length > 0 && steps.every(({ plain, offloaded }) => plain && offloaded);
  if (!movesCallbacks && !(isLinear && arrow.options.ordered !== false)) return undefined;
  const sites = sitesWithin(child);
  return {
    movesCallbacks,
    isWhole: sites !== undefined && sites.every(canTravel),
    isPure: sites !== undefined && sites.every(isPure),
    isLinear,
    route: [child.sites.at(-1)!],
  };
}

/** `undefined` if recursion leads out of the plan. */
export function sitesWithin(top: Plan): Site[] | undefined {
  const plans = new Set([top]);
  for (const plan of plans) {
    for (const child of plan.sites.flatMap(({ children }) => children)) {
      if (child.depth < top.depth) return undefined;
      plans.add(child);
    }
  }
  return [...plans].flatMap(({ sites }) => sites);
}

/** Whether a join's child would travel whole, if the join had `offload`. */
export function couldTravel({ kind, children: [child] }: Site, isJournalled: boolean): boolean {
  const fits = (site: Site): boolean =>
    isMovable(site) && site.behaviour?.options.offload !== false && (!isJournalled || isPure(site));
  return kind === "mapJoin" && sitesWithin(child)?.every(fits) === true;
}

function canTravel(site: Site): boolean {
  return (!site.behaviour || site.offloaded) && isMovable(site);
}

/** A timeout stays with the coordinator too, which alone can end a worker that spins. */
function isMovable(site: Site): boolean {
  const { behaviour, kind } = site;
  if (!behaviour) return !isDispatch(site) && kind !== "sleep" && kind !== "waitFor";
  return !isCentral(behaviour) && behaviour.options.timeoutMs === undefined;
}

function isPure({ behaviour, arrow: { options } }: Site): boolean {
  return behaviour ? behaviour.options.pure === true : options.pure === true || !(options.into ?? options.onError);
}
