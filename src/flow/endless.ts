import type { Plan, Program, Site } from "./program.js";

/** How a flow is known to be able to end. Ending early lets its caller skip the rest as well. */
type Ending = "at its end" | "early";

/** A crossed arrow may start no child at all, and a `recover` may never be needed. */
const ALWAYS_WAITS = new Set(["call", "branch", "loop", "forkJoin"]);

/** The arrows by which a flow waits for itself, with no filter, branch or join on the way that could let it end. */
export function endlessRecursions({ plans, sites }: Program): Site[] {
  const recursions = sites.filter(({ recursive, kind }) => recursive && ALWAYS_WAITS.has(kind));
  // No flow is assumed to end, and each pass learns from the last. Children come after their parents, so go backwards.
  const endings = new Map<Plan, Ending | undefined>();
  for (let hasLearned = recursions.length > 0; hasLearned;) {
    hasLearned = false;
    for (const plan of plans.toReversed()) {
      const ending = endingOf(plan, endings);
      hasLearned ||= ending !== endings.get(plan);
      endings.set(plan, ending);
    }
  }
  return recursions.filter(
    (site) => !endings.get(site.plan) && site.children.some((child) => child.caller !== site && !endings.get(child)),
  );
}

function endingOf(plan: Plan, endings: ReadonlyMap<Plan, Ending | undefined>): Ending | undefined {
  for (let site = plan.first; site.kind !== "end"; site = site.next) {
    const kind = site.behaviour?.kind;
    if (kind === "filter" || kind === "distinct" || site.recovery?.id === site.id + 1) return "early";
    if (!ALWAYS_WAITS.has(site.kind)) continue;
    const children = site.children.map((child) => endings.get(child));
    if (site.kind === "branch" ? !children.some(Boolean) : !children.every(Boolean)) return undefined;
    if (children.includes("early")) return "early";
  }
  return "at its end";
}
