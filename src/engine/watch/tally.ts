/**
 * The counts of one site in one run. Nothing counts a flow that simply passes a site: how many did follows from how
 * many began its plan, how many left on the way, and where the rest are now. So the fast path pays nothing for them.
 */
export class Tally {
  /** Flows that began here: at a plan's first site, at a `recover`, or where a journal had left them. */
  arrived = 0;
  /** The count of arrivals at which the run next decides whether a flow takes the careful path. */
  nextCareful = 0;
  failed = 0;
  filtered = 0;
  cancelled = 0;
  retries = 0;

  /** A fan-out's items. In the end `read` is the sum of the other three. */
  read = 0;
  collected = 0;
  itemsFiltered = 0;
  itemsFailed = 0;
}
