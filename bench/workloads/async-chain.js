// The steps do no waiting to speak of, so what is measured is the cost of running them.
import { setImmediate as nextTurn } from "node:timers/promises";
import { sized } from "./support/size.js";

const ITEMS = sized(200_000);

const load = async (id) => ({ id, score: id % 101 });
const weigh = async (record) => ((record.score *= 3), record);
const adjust = async (record) => ((record.score += record.id & 7), record);
const cap = async (record) => ((record.score = Math.min(record.score, 250)), record);
const extract = async (record) => record.score;

const qualify = async (name) => `${name}@example.com`;
const measure = async (address) => address.length;

const parse = (row) => ({ key: row.id % 1000, cents: row.cents, rate: 0 });
const lookUp = async (sale) => {
  if (sale.key % 16 === 0) await nextTurn();
  sale.rate = 1 + (sale.key % 4);
  return sale;
};
const convert = (sale) => sale.cents * sale.rate;
const save = async (cents) => ({ cents, isSaved: true });
const confirm = ({ cents, isSaved }) => (isSaved ? cents : 0);

/** The peers get `allSteps`, the steps in one function: an operator for each step would be slower. */
const SHAPES = {
  records: {
    title: "numbers through 5 async steps",
    concurrency: 64,
    item: (id) => id,
    steps: [load, weigh, adjust, cap, extract],
    allSteps: async (id) => extract(await cap(await adjust(await weigh(await load(id))))),
  },
  names: {
    title: "strings through 2 async steps",
    concurrency: 8,
    item: (n) => `user${n.toString(36)}`,
    steps: [qualify, measure],
    allSteps: async (name) => measure(await qualify(name)),
  },
  sales: {
    title: "rows through 2 async and 3 synchronous steps, some overtaking others",
    concurrency: 256,
    item: (id) => ({ id, cents: (id * 7919) % 5000 }),
    steps: [parse, lookUp, convert, save, confirm],
    allSteps: async (row) => confirm(await save(convert(await lookUp(parse(row))))),
  },
};

const add = (sum, score) => sum + score;

export default Object.entries(SHAPES).map(([shape, { title, concurrency, item, steps, allSteps }]) => {
  const makeItems = () => Array.from({ length: ITEMS }, (_, n) => item(n));
  return {
    name: `async-chain-${shape}`,
    group: "async-chain",
    title: `200k ${title}, ${concurrency} at once, reduced`,
    per: { count: ITEMS, unit: "item" },
    async expected() {
      let sum = 0;
      for (const value of makeItems()) sum += await allSteps(value);
      return sum;
    },
    targets: [{ better: 3 }],
    sides: {
      async millrace() {
        const { flow, reduce, run } = await import("millrace");
        const items = makeItems();
        const score = steps.reduce((chain, step) => chain.step(step.name, step), flow("score"));
        const total = flow("total").mapJoin(() => items, score, { concurrency, into: reduce(() => 0, add) });
        return () => run(total, undefined);
      },

      async "p-map iterable"() {
        const { pMapIterable } = await import("p-map");
        const items = makeItems();
        return async () => {
          let sum = 0;
          for await (const score of pMapIterable(items, allSteps, { concurrency })) sum += score;
          return sum;
        };
      },

      async "p-map"() {
        const { default: pMap } = await import("p-map");
        const items = makeItems();
        return async () => (await pMap(items, allSteps, { concurrency })).reduce(add, 0);
      },

      async rxjs() {
        const { bufferCount, concatMap, from, lastValueFrom, mergeMap, reduce } = await import("rxjs");
        const items = makeItems();
        // mergeMap shifts its backlog off an array, which is slow when that holds every item, so it gets them in batches.
        const score = (batch) => from(batch).pipe(mergeMap(allSteps, concurrency));
        return () => lastValueFrom(from(items).pipe(bufferCount(1024), concatMap(score), reduce(add, 0)));
      },

      async effect() {
        const Effect = await import("effect/Effect");
        const scores = Effect.forEach(makeItems(), (value) => Effect.promise(() => allSteps(value)), { concurrency });
        return async () => (await Effect.runPromise(scores)).reduce(add, 0);
      },
    },
  };
});
