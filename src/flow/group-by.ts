import { andThen, notAwaitable, type Awaitable } from "../support/thenable.js";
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
  return inferred({
    open(context: CollectorContext<SavedGroup<Item, GroupKey>[]>) {
      const groups = new Groups(keyOf, collectorFor, context);
      return context.checkpoint ? groups.restore(context.checkpoint) : groups;
    },
  });
}

interface Group<Item, Result> {
  readonly collection: Collection<Item, Result>;
  /** Under a journal, the items of a collection that cannot checkpoint: they stand in for its checkpoint. */
  readonly items: Item[] | undefined;
}

interface SavedGroup<Item, GroupKey> {
  readonly key: GroupKey;
  readonly checkpoint: unknown;
  readonly items: Item[] | undefined;
}

class Groups<Item, GroupKey, Result> implements Collection<Item, Map<GroupKey, Result>> {
  private readonly unfinished = new Map<GroupKey, Group<Item, Result>>();

  constructor(
    private readonly keyOf: (item: Item) => GroupKey,
    private readonly collectorFor: (key: GroupKey) => Collector<Item, Result>,
    private readonly context: CollectorContext,
  ) {}

  add(item: Item): Awaitable<void> {
    const key = checkedKey(notAwaitable(this.keyOf(item), "the key of groupBy"), "the key of groupBy") as GroupKey;
    const group = this.unfinished.get(key);
    return group ? addTo(group, item) : andThen(this.open(key), (opened) => addTo(opened, item));
  }

  async finish(): Promise<Map<GroupKey, Result>> {
    const results = new Map<GroupKey, Result>();
    for (const [key, { collection }] of this.unfinished) {
      results.set(key, await collection.finish());
      this.unfinished.delete(key);
    }
    return results;
  }

  async abort(): Promise<void> {
    await Promise.all([...this.unfinished.values()].map(async ({ collection }) => collection.abort?.()));
  }

  async checkpoint(): Promise<SavedGroup<Item, GroupKey>[]> {
    const saved = [];
    for (const [key, { collection, items }] of this.unfinished) {
      saved.push({ key, items, checkpoint: await collection.checkpoint?.() });
    }
    return saved;
  }

  async restore(saved: SavedGroup<Item, GroupKey>[]): Promise<this> {
    try {
      for (const { key, checkpoint, items = [] } of saved) {
        const group = await this.open(key, checkpoint);
        for (const item of items) await addTo(group, item);
      }
      return this;
    } catch (error) {
      await this.abort();
      throw error;
    }
  }

  private open(key: GroupKey, checkpoint?: unknown): Awaitable<Group<Item, Result>> {
    const { id, durable, registerWorkingFile } = this.context;
    const finishing = this.context.finishing && checkpoint !== undefined;
    const opening = this.collectorFor(key).open({
      id: `${id}-${this.unfinished.size}`,
      durable,
      checkpoint,
      finishing,
      registerWorkingFile,
    });
    return andThen(opening, (collection) => {
      const group = { collection, items: durable && !collection.checkpoint ? [] : undefined };
      this.unfinished.set(key, group);
      return group;
    });
  }
}

function addTo<Item>(group: Group<Item, unknown>, item: Item): Awaitable<void> {
  group.items?.push(item);
  return group.collection.add(item);
}
