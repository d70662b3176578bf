/** A long computation that yields wherever it may be paused, so that one text serves with and without an event loop. */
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
