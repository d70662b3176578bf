/**
 * An array for values of any kind. V8 takes `[]` for an array of integers, and throws away the code that it has compiled
 * around a `push` when an object comes first.
 */
export function emptyList<Item>(): Item[] {
  return [undefined as Item].slice(1);
}
