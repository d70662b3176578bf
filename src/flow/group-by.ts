import { preview } from "../errors/message.js";
import { andThen, isThenable, notAwaitable, type Awaitable } from "../support/thenable.js";
import {
  inferred,
  type Collection,
  type Collector,
  type CollectorContext,
  type InferredCollector,
} from "./collector.js";
import { toArray } from "./collectors.js";
import { checkedKey } from "./key.js";

/** Sends each result to a collector for its key, and gives a `Map` in the order in which keys first came. Keys are primitives. */
export function groupBy<Item, GroupKey, Result = Item[]>(
  keyOf: (item: Item) => GroupKey,
  collectorFor: (key: GroupKey) => Collector<NoInfer<Item>, Result> = () =>
    toArray<Item>() as Collector<Item, unknown> as Collector<Item, Result>,
): InferredCollector<Item, Map<GroupKey, Result>> {
  const groupOf = (item: Item): GroupKey =>
    checkedKey(notAwaitable(keyOf(item), "the key of groupBy"), "the key of groupBy") as GroupKey;

  function split(results: readonly Item[]): Map<GroupKey, Item[]> {
    const groups = new Map<GroupKey, Item[]>();
    for (const item of results) {
      const key = groupOf(item);
      const group = groups.get(key);
      if (group) group.push(item);
      else groups.set(key, [item]);
    }
    return groups;
  }

  /** Gives a part only if every group does, since a merge has no way to refuse a single result. */
  async function collect(results: readonly Item[], layouts: unknown): Promise<Map<GroupKey, unknown> | undefined> {
    const parts = new Map<GroupKey, unknown>();
    for (const [key, items] of split(results)) {
      const collecting = collectorFor(key).parts?.collect(items, (layouts as Map<GroupKey, unknown>)?.get(key));
      const part = isThenable(collecting) ? await collecting : collecting;
      if (part === undefined) return undefined;
      parts.set(key, part);
    }
    return parts;
  }

  return inferred({
    open(context: CollectorContext<SavedGroup<GroupKey>[]>) {
      const groups = new Groups(groupOf, collectorFor, context);
      return context.checkpoint ? groups.restore(context.checkpoint) : groups;
    },
    parts: { collect },
    reopenable: true,
  });
}

/** All that a collection was given, in order. Under a journal it stands in for a checkpoint that it cannot make. */
interface History {
  readonly items: unknown[];
  /** The indexes of the `items` that are parts. */
  readonly merged: number[];
}

interface SavedGroup<GroupKey> extends Partial<History> {
  readonly key: GroupKey;
  readonly checkpoint: unknown;
}

class Group<Item, Result> {
  constructor(
    readonly collection: Collection<Item, Result>,
    readonly history: History | undefined,
  ) {}

  add(item: Item): Awaitable<void> {
    const adding = this.collection.add(item);
    // An item that was refused must not be given again on resume.
    return this.history ? andThen(adding, () => void this.history!.items.push(item)) : adding;
  }

  merge(part: unknown): Awaitable<void> {
    this.history?.merged.push(this.history.items.push(part) - 1);
    return this.collection.merge!(part);
  }

  async replay({ items = [], merged }: Partial<History>): Promise<void> {
    const parts = new Set(merged);
    for (const [index, item] of items.entries()) await (parts.has(index) ? this.merge(item) : this.add(item as Item));
  }
}

class Groups<Item, GroupKey, Result> implements Collection<Item, Map<GroupKey, Result>> {
  private readonly unfinished = new Map<GroupKey, Group<Item, Result>>();
  /** Kept apart so that `layout` costs nothing for the many groups of a count or a sum. */
  private readonly withLayout: [GroupKey, Collection<Item, Result>][] = [];
  private prepared: Promise<void> | undefined;

  constructor(
    private readonly keyOf: (item: Item) => GroupKey,
    private readonly collectorFor: (key: GroupKey) => Collector<Item, Result>,
    private readonly context: CollectorContext,
  ) {}

  add(item: Item): Awaitable<void> {
    const key = this.keyOf(item);
    const group = this.unfinished.get(key);
    return group ? group.add(item) : andThen(this.open(key), (opened) => opened.add(item));
  }

  layout(): Map<GroupKey, unknown> {
    return new Map(this.withLayout.map(([key, collection]) => [key, collection.layout!()]));
  }

  async merge(parts: unknown): Promise<void> {
    for (const [key, part] of parts as Map<GroupKey, unknown>) {
      const merging = andThen(this.unfinished.get(key) ?? this.open(key), (group) => group.merge(part));
      if (isThenable(merging)) await merging;
    }
  }

  prepare(): Promise<void> {
    return (this.prepared ??= this.callAll("prepare"));
  }

  /** No group shows its result until all are prepared, so a full disk leaves every old file in place. */
  async finish(): Promise<Map<GroupKey, Result>> {
    await this.prepare();
    const results = new Map<GroupKey, Result>();
    for (const [key, { collection }] of this.unfinished) {
      results.set(key, await collection.finish());
      this.unfinished.delete(key);
    }
    return results;
  }

  abort(): Promise<void> {
    return this.callAll("abort");
  }

  async checkpoint(): Promise<SavedGroup<GroupKey>[]> {
    const saved = [];
    for (const [key, { collection, history }] of this.unfinished) {
      saved.push({ key, ...history, checkpoint: await collection.checkpoint?.() });
    }
    return saved;
  }

  async restore(saved: SavedGroup<GroupKey>[]): Promise<this> {
    try {
      for (const group of saved) await (await this.open(group.key, group)).replay(group);
      return this;
    } catch (error) {
      await this.abort();
      throw error;
    }
  }

  /** Calls the groups side by side, and waits for all of them even if one fails. */
  private async callAll(method: "prepare" | "abort"): Promise<void> {
    const collections = [...this.unfinished.values()].map((group) => group.collection).filter((each) => method in each);
    const outcomes = await Promise.allSettled(collections.map(async (collection) => collection[method]?.()));
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }

  private open(key: GroupKey, saved?: SavedGroup<GroupKey>): Awaitable<Group<Item, Result>> {
    const { context } = this;
    const collector = this.collectorFor(key);
    if (saved && context.reopened && !collector.reopenable) {
      throw new TypeError(`the collector of the group ${preview(key)} has finished, and is not \`reopenable\``);
    }
    const checkpoint = saved?.checkpoint;
    const opening = collector.open({
      ...context,
      id: `${context.id}-${this.unfinished.size}`,
      checkpoint,
      finishing: context.finishing && checkpoint !== undefined,
      reopened: context.reopened && checkpoint !== undefined,
    });
    return andThen(opening, (collection) => {
      const history = context.durable && !collection.checkpoint ? { items: [], merged: [] } : undefined;
      const group = new Group(collection, history);
      this.unfinished.set(key, group);
      if (collection.layout) this.withLayout.push([key, collection]);
      return group;
    });
  }
}
