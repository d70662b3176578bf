const PARENTS = 2000;
const PARENTS_AT_ONCE = 8;
const CHILDREN = 100;
const CHILDREN_AT_ONCE = 16;

const parents = Array.from({ length: PARENTS }, (_, parent) => parent);
const work = async (item) => item % 97;
const add = (sum, value) => sum + value;

function itemsOf(parent) {
  const items = [];
  for (let child = 0; child < CHILDREN; child++) items.push(parent * CHILDREN + child);
  return items;
}

/** Squaring each parent's sum makes the total depend on which children were joined together. */
const addSquare = (total, sum) => total + sum * sum;

export default {
  name: "map-join",
  title: "2,000 flows, 8 at once, each joining 100 async children, 16 at once",
  per: { count: PARENTS * CHILDREN, unit: "child" },
  async expected() {
    let total = 0;
    for (const parent of parents) total = addSquare(total, (await Promise.all(itemsOf(parent).map(work))).reduce(add));
    return total;
  },
  targets: [{ better: 3 }],
  sides: {
    async millrace() {
      const { flow, reduce, run } = await import("millrace");
      const child = flow("child").step("work", work);
      const parent = flow("parent").mapJoin(itemsOf, child, {
        concurrency: CHILDREN_AT_ONCE,
        into: reduce(() => 0, add),
      });
      const all = flow("all").mapJoin(() => parents, parent, {
        concurrency: PARENTS_AT_ONCE,
        into: reduce(() => 0, addSquare),
      });
      return () => run(all, undefined);
    },

    async rxjs() {
      const { from, lastValueFrom, mergeMap, reduce } = await import("rxjs");
      const join = (parent) => from(itemsOf(parent)).pipe(mergeMap(work, CHILDREN_AT_ONCE), reduce(add, 0));
      return () => lastValueFrom(from(parents).pipe(mergeMap(join, PARENTS_AT_ONCE), reduce(addSquare, 0)));
    },

    async effect() {
      const Effect = await import("effect/Effect");
      const child = (item) => Effect.promise(() => work(item));
      const join = (parent) =>
        Effect.map(Effect.forEach(itemsOf(parent), child, { concurrency: CHILDREN_AT_ONCE }), (values) =>
          values.reduce(add, 0),
        );
      const sums = Effect.forEach(parents, join, { concurrency: PARENTS_AT_ONCE });
      return async () => (await Effect.runPromise(sums)).reduce(addSquare, 0);
    },

    async "p-map"() {
      const { default: pMap } = await import("p-map");
      const join = async (parent) =>
        (await pMap(itemsOf(parent), work, { concurrency: CHILDREN_AT_ONCE })).reduce(add, 0);
      return async () => (await pMap(parents, join, { concurrency: PARENTS_AT_ONCE })).reduce(addSquare, 0);
    },
  },
};
