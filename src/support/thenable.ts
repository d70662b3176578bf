/** A value, or anything that `await` would turn into one. */
export type Awaitable<T> = T | PromiseLike<T>;

/** Query builders and the like are awaitable without being promises, so this tests for `then`. V8 would box a number to look for it. */
export function isThenable(value: unknown): value is PromiseLike<unknown> {
  const mayBe = typeof value === "object" || typeof value === "function";
  return mayBe && typeof (value as PromiseLike<unknown> | null)?.then === "function";
}

/** Applies `next` now if the value is there, and otherwise when it is: synchronous work stays synchronous. */
export function andThen<T, Result>(value: Awaitable<T>, next: (value: T) => Awaitable<Result>): Awaitable<Result> {
  return isThenable(value) ? Promise.resolve(value).then(next) : next(value);
}

const awaitItFirst = (problem: string): Error => new TypeError(`${problem}. Await it first`);

/** Refuses a promise from a function whose answer is not awaited, where it would silently pass for a value. */
export function notAwaitable<T>(value: T, giver: string, refusal: (problem: string) => Error = awaitItFirst): T {
  if (!isThenable(value)) return value;
  // The error below reports it; a second, unhandled one would end the process.
  value.then(undefined, () => {});
  throw refusal(`${giver} must be synchronous, not a promise`);
}
