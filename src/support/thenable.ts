/** A value, or anything that `await` would turn into one. */
export type Awaitable<T> = T | PromiseLike<T>;

/** Query builders and the like are awaitable without being promises, so this tests for `then`. */
export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | null | undefined)?.then === "function";
}
