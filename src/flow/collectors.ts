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
      return { add: (item) => void items.push(item), finish: () => items };
    },
  });
}

/** Counts results, and keeps none. */
export function count(): Collector<unknown, number> {
  return reduce(
    () => 0,
    (total) => total + 1,
  );
}

/** Folds results into one value. `seed` is called once for each join; `fold` may be async. */
export function reduce<Total, Item>(
  seed: () => Total,
  fold: (total: Total, item: Item) => Awaitable<Total>,
): InferredCollector<Item, Total> {
  if (typeof seed !== "function" || typeof fold !== "function") {
    throw new TypeError(
      "reduce takes a function that gives the seed, and then the fold: reduce(() => 0, (a, b) => a + b)",
    );
  }
  return inferred({
    open: ({ checkpoint }: CollectorContext<{ total: Total }>) =>
      new Reduction(checkpoint ? checkpoint.total : seed(), fold),
  });
}

class Reduction<Total, Item> implements Collection<Item, Total, { total: Total }> {
  constructor(
    private total: Total,
    private readonly fold: (total: Total, item: Item) => Awaitable<Total>,
  ) {}

  add(item: Item): Awaitable<void> {
    const next = this.fold(this.total, item);
    if (isThenable(next)) return this.awaitTotal(next);
    this.total = next;
  }

  private async awaitTotal(next: Awaitable<Total>): Promise<void> {
    this.total = await next;
  }

  checkpoint(): { total: Total } {
    return { total: this.total };
  }

  finish(): Total {
    return this.total;
  }
}
