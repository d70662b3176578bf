import { isThenable, type Awaitable } from "../support/thenable.js";
import {
  inferred,
  type Collection,
  type Collector,
  type CollectorContext,
  type InferredCollector,
} from "./collector.js";

/** Collects results in an array. This is the default. */
export function toArray<Item>(): InferredCollector<Item, Item[]> {
  return inferred({
    open() {
      const items: Item[] = [];
      const add = (item: Item): void => void items.push(item);
      return { add, merge: (part) => (part as Item[]).forEach(add), finish: () => items };
    },
    parts: { collect: (results) => results },
    reopenable: true,
  });
}

/** Counts results, and keeps none. */
export function count(): Collector<unknown, number> {
  const counter = reduce(
    () => 0,
    (total) => total + 1,
    (total, more) => total + more,
  );
  return { ...counter, parts: { collect: countPart, exported: { module: "millrace", name: "countPart" } } };
}

/** @internal */
export function countPart(results: readonly unknown[]): Subtotal<number> {
  return { total: results.length };
}

/**
 * Folds results into one value. `seed` is called once for each join; `fold` may be async. With `merge`, which joins the
 * totals of earlier and later results, workers fold parts of the join, each from a new seed. Merging a seed must
 * therefore change nothing.
 */
export function reduce<Total, Item>(
  seed: () => Total,
  fold: (total: Total, item: Item) => Awaitable<Total>,
  merge?: (earlier: Total, later: Total) => Awaitable<Total>,
): InferredCollector<Item, Total> {
  if (
    typeof seed !== "function" ||
    typeof fold !== "function" ||
    (merge !== undefined && typeof merge !== "function")
  ) {
    throw new TypeError(
      "reduce takes a function that gives the seed, then the fold, and optionally one that merges two totals: " +
        "reduce(() => 0, (a, b) => a + b)",
    );
  }
  function collect(results: readonly Item[]): Awaitable<Subtotal<Total>> {
    let total = seed();
    for (let at = 0; at < results.length; at++) {
      const next = fold(total, results[at]);
      if (isThenable(next)) return collectRest(next, results.slice(at + 1));
      total = next;
    }
    return { total };
  }
  async function collectRest(pending: PromiseLike<Total>, rest: readonly Item[]): Promise<Subtotal<Total>> {
    let total: Total = await pending;
    for (const item of rest) total = await fold(total, item);
    return { total };
  }
  return inferred({
    open: ({ checkpoint }: CollectorContext<Subtotal<Total>>) =>
      new Reduction(checkpoint ? checkpoint.total : seed(), fold, merge),
    parts: merge && { collect },
    reopenable: true,
  });
}

/** A checkpoint or a part. The wrapper lets a total be `undefined`. */
interface Subtotal<Total> {
  readonly total: Total;
}

class Reduction<Total, Item> implements Collection<Item, Total, Subtotal<Total>> {
  constructor(
    private total: Total,
    private readonly fold: (total: Total, item: Item) => Awaitable<Total>,
    private readonly mergeTotals: ((earlier: Total, later: Total) => Awaitable<Total>) | undefined,
  ) {}

  add(item: Item): Awaitable<void> {
    return this.update(this.fold(this.total, item));
  }

  merge(part: unknown): Awaitable<void> {
    if (!this.mergeTotals) throw new TypeError("the run began with a `merge` for reduce. Put it back to resume");
    return this.update(this.mergeTotals(this.total, (part as Subtotal<Total>).total));
  }

  private update(next: Awaitable<Total>): Awaitable<void> {
    if (isThenable(next)) return this.awaitTotal(next);
    this.total = next;
  }

  private async awaitTotal(next: Awaitable<Total>): Promise<void> {
    this.total = await next;
  }

  checkpoint(): Subtotal<Total> {
    return { total: this.total };
  }

  finish(): Total {
    return this.total;
  }
}
