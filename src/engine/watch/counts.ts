import type { NodeStats } from "./stats.js";

/** For a join, what counts is its items, not how often it has ended. */
export function doneAt({ items, done }: NodeStats): number {
  return items ? items.collected + items.filtered : done;
}

export function failedAt({ items, failed }: NodeStats): number {
  return items?.failed || failed;
}
