import type { Tally } from "../core/tally.js";
import type { ItemCounts, NodeStats } from "./stats.js";

type ItemTally = Pick<Tally, "read" | "collected" | "itemsFiltered" | "itemsFailed" | "tooDeep" | "tooMany">;

export function itemCountsOf({ read, collected, itemsFiltered, itemsFailed, tooDeep, tooMany }: ItemTally): ItemCounts {
  const counts = { read, collected, filtered: itemsFiltered, failed: itemsFailed };
  return tooDeep + tooMany > 0 ? { ...counts, leftOut: { tooDeep, tooMany } } : counts;
}

/** For a join, what counts is its items, not how often it has ended. */
export function doneAt({ items, done }: NodeStats): number {
  return items ? items.collected + items.filtered : done;
}

export function failedAt({ items, failed }: NodeStats): number {
  return items?.failed || failed;
}
