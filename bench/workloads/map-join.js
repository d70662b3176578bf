import { sized } from "./support/size.js";

/** Each has about 200,000 children in all. */
const SHAPES = {
  even: {
    title: "2,000 flows, each joining 100 numbers",
    parents: 2000,
    atOnce: { parents: 8, children: 16 },
    sizeOf: () => 100,
    child: (parent, n) => parent * 100 + n,
    work: async (item) => item % 97,
  },
  narrow: {
    title: "40,000 flows, each joining 2 to 8 objects",
    parents: 40_000,
    atOnce: { parents: 64, children: 4 },
    sizeOf: (parent) => 2 + (parent % 7),
    child: (parent, n) => ({ count: 1 + n, cents: parent % 89 }),
    work: async ({ count, cents }) => count * cents,
  },
  skewed: {
    title: "1,000 flows, each joining from no strings to 4,000",
    parents: 1000,
    atOnce: { parents: 4, children: 64 },
    sizeOf: (parent) => (parent % 25 === 7 ? 4000 : (parent * 37) % 80),
    child: (parent, n) => `${parent}/${n}`,
    work: async (path) => path.length,
  },
};

const add = (sum, value) => sum + value;

/** Squaring each parent's sum makes the total depend on which children were joined together. */
const addSquare = (total, sum) => total + sum * sum;

export default Object.entries(SHAPES).map(([shape, { title, parents: count, atOnce, sizeOf, child, work }]) => {
  const parents = Array.from({ length: sized(count) }, (_, parent) => parent);
  const [outer, inner] = [{ concurrency: atOnce.parents }, { concurrency: atOnce.children }];

  function itemsOf(parent) {
    const items = [];
    for (let n = 0, size = sizeOf(parent); n < size; n++) items.push(child(parent, n));
    return items;
  }

  return {
    name: `map-join-${shape}`,
    group: "map-join",
    title: `${title} through an async step; ${atOnce.parents} flows at once, and ${atOnce.children} children of each`,
    per: { count: parents.map(sizeOf).reduce(add), unit: "child" },
    async expected() {
      let total = 0;
      for (const parent of parents) {
        total = addSquare(total, (await Promise.all(itemsOf(parent).map(work))).reduce(add, 0));
      }
      return total;
    },
    targets: [{ better: 3 }],
    sides: {
      async millrace() {
        const { flow, reduce, run } = await import("millrace");
        const each = flow("child").step("work", work);
        const parent = flow("parent").mapJoin(itemsOf, each, { ...inner, into: reduce(() => 0, add) });
        const all = flow("all").mapJoin(() => parents, parent, { ...outer, into: reduce(() => 0, addSquare) });
        return () => run(all, undefined);
      },

      async rxjs() {
        const { bufferCount, concatMap, from, lastValueFrom, mergeMap, reduce } = await import("rxjs");
        const join = (parent) => from(itemsOf(parent)).pipe(mergeMap(work, atOnce.children), reduce(add, 0));
        // mergeMap shifts its backlog off an array, which is slow when that is long, so it gets the parents in batches.
        const joinAll = (batch) => from(batch).pipe(mergeMap(join, atOnce.parents));
        return () => lastValueFrom(from(parents).pipe(bufferCount(2048), concatMap(joinAll), reduce(addSquare, 0)));
      },

      async effect() {
        const Effect = await import("effect/Effect");
        const each = (item) => Effect.promise(() => work(item));
        const join = (parent) =>
          Effect.map(Effect.forEach(itemsOf(parent), each, inner), (values) => values.reduce(add, 0));
        const sums = Effect.forEach(parents, join, outer);
        return async () => (await Effect.runPromise(sums)).reduce(addSquare, 0);
      },

      async "p-map"() {
        const { default: pMap } = await import("p-map");
        const join = async (parent) => (await pMap(itemsOf(parent), work, inner)).reduce(add, 0);
        return async () => (await pMap(parents, join, outer)).reduce(addSquare, 0);
      },
    },
  };
});
