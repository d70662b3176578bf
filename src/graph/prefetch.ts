import type { Adjacency } from "./structure.js";

const ROWS_AHEAD = 64;
const sink = new Int32Array(1);

/** Takes what was read only to warm the cache, so that the compiler keeps the reads. */
export function keepRead(read: number): void {
  sink[0] = read;
}

/**
 * Brings the rows of the next few of `vertices[start..end)` into the cache, and returns where it stopped. A walk in
 * scattered order waits for memory one row at a time; these reads depend on nothing, so they wait together.
 */
export function fetchRows({ offsets, neighbors }: Adjacency, vertices: Int32Array, start: number, end: number): number {
  const stop = Math.min(end, start + ROWS_AHEAD);
  let read = 0;
  for (let at = start; at < stop; at++) read ^= neighbors[offsets[vertices[at]]];
  keepRead(read);
  return stop;
}
