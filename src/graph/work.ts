import { TimeSlice } from "../components/schedulers/time-slice.js";

/** A long computation that yields wherever it may be paused. It can be run at once, or in time slices. */
export type Work<Result = void> = Generator<void, Result, void>;

/** A loop over edges should yield after about this many: well under a millisecond of work. */
export const STEPS_BETWEEN_PAUSES = 1 << 15;

/** Does all of it now. */
export function drain<Result>(work: Iterator<unknown, Result, void>): Result {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

/** Does the work, waits for any promise that it yields, and lets the event loop turn every few milliseconds. */
export async function inSlices<T>(
  work: Generator<Promise<void> | void, T, void>,
  signal: AbortSignal | undefined,
): Promise<T> {
  let resume: () => void;
  const slice = new TimeSlice(() => resume());
  let step = work.next();
  while (!step.done) {
    try {
      if (step.value) await step.value;
      else if (!slice.allowsMore()) await new Promise<void>((resolve) => (resume = resolve));
      signal?.throwIfAborted();
    } catch (error) {
      step = work.throw(error);
      continue;
    }
    step = work.next();
  }
  return step.value;
}
