/** What `action` returns, or `undefined` if it throws. */
export function orUndefined<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
