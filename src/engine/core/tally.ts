/**
 * The counts of one site in one run. Nothing counts a flow that simply passes a site: how many did follows from how
 * many began its plan, how many left on the way, and where the rest are now. So the fast path pays nothing for them.
 */
export class Tally {
  /** Flows that began here: at a plan's first site, at a `recover`, or where a journal had left them. */
  arrived = 0;
  /** The count of arrivals after which the watcher is next told of one. */
  nextWatched = 0;
  failed = 0;
  filtered = 0;
  cancelled = 0;
  retries = 0;
  cached = 0;

  /** A fan-out's items. In the end `read` is the sum of the next three. */
  read = 0;
  collected = 0;
  itemsFiltered = 0;
  itemsFailed = 0;
  /** What a gather's `maxDepth` and `maxItems` kept from starting. */
  tooDeep = 0;
  tooMany = 0;
}

/** Some of a site's counts, to be added to those of another tally. */
export type SiteCounts = readonly [site: number, counts: Partial<Tally>];

export function addCounts(tallies: readonly Tally[], counts: readonly SiteCounts[]): void {
  for (const [site, amounts] of counts) {
    for (const [name, amount] of Object.entries(amounts)) tallies[site][name as keyof Tally] += amount;
  }
}

/** How many flows have passed each site: those that reached it, less those that ended there or are still there. */
export function countPassed(
  sites: readonly { readonly id: number; readonly next: { readonly id: number } }[],
  tallies: readonly Partial<Tally>[],
  presentAt: (site: number) => number = () => 0,
): number[] {
  const reached = sites.map(({ id }) => tallies[id]?.arrived ?? 0);
  return sites.map(({ id, next }) => {
    const { failed = 0, filtered = 0, cancelled = 0 } = tallies[id] ?? {};
    const passed = Math.max(reached[id] - failed - filtered - cancelled - presentAt(id), 0);
    if (next.id !== id) reached[next.id] += passed;
    return passed;
  });
}
