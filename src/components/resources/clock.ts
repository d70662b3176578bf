let latest = 0;
let skew = 0;

/** `performance.now()`, looked up each time so that fake timers work, but never running backwards as they can. */
export function now(): number {
  const time = performance.now() + skew;
  if (time >= latest) return (latest = time);
  // A whole skew keeps the whole milliseconds of a fake clock exact.
  const jump = Math.ceil(latest - time);
  skew += jump;
  return (latest = time + jump);
}
