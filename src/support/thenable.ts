/** A value, or anything that `await` would turn into one. */
export type Awaitable<T> = T | PromiseLike<T>;

/** Query builders and the like are awaitable without being promises, so this tests for `then`. */
export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | null | undefined)?.then === "function";
}

/** Applies `next` now if the value is there, and otherwise when it is: synchronous work stays synchronous. */
export function andThen<T, Result>(value: Awaitable<T>, next: (value: T) => Awaitable<Result>): Awaitable<Result> {
  return isThenable(value) ? Promise.resolve(value).then(next) : next(value);
}
