const ITEMS = 200_000;
const CONCURRENCY = 64;

// The steps settle at once, so what is measured is the cost of running them.
const load = async (id) => ({ id, score: id % 101 });
const weigh = async (record) => ((record.score *= 3), record);
const adjust = async (record) => ((record.score += record.id & 7), record);
const cap = async (record) => ((record.score = Math.min(record.score, 250)), record);
const extract = async (record) => record.score;
const steps = [load, weigh, adjust, cap, extract];

/** The peers get the steps in one function: an operator for each step would be slower. */
const allSteps = async (id) => extract(await cap(await adjust(await weigh(await load(id)))));
const add = (sum, score) => sum + score;
const makeIds = () => Array.from({ length: ITEMS }, (_, id) => id);

export default {
  name: "async-chain",
  title: "200k items through 5 async steps, 64 at once, reduced",
  per: { count: ITEMS, unit: "item" },
  async expected() {
    let sum = 0;
    for (const id of makeIds()) sum += await allSteps(id);
    return sum;
  },
  targets: [{ better: 2 }],
  sides: {
    async millrace() {
      const { flow, reduce, run } = await import("millrace");
      const ids = makeIds();
      const score = steps.reduce((chain, step) => chain.step(step.name, step), flow("score"));
      const total = flow("total").mapJoin(() => ids, score, { concurrency: CONCURRENCY, into: reduce(() => 0, add) });
      return () => run(total, undefined);
    },

    async "p-map iterable"() {
      const { pMapIterable } = await import("p-map");
      const ids = makeIds();
      return async () => {
        let sum = 0;
        for await (const score of pMapIterable(ids, allSteps, { concurrency: CONCURRENCY })) sum += score;
        return sum;
      };
    },

    async "p-map"() {
      const { default: pMap } = await import("p-map");
      const ids = makeIds();
      return async () => (await pMap(ids, allSteps, { concurrency: CONCURRENCY })).reduce(add, 0);
    },

    async rxjs() {
      const { bufferCount, concatMap, from, lastValueFrom, mergeMap, reduce } = await import("rxjs");
      const ids = makeIds();
      // mergeMap shifts its backlog off an array, which is slow when that holds every item, so it gets them in batches.
      const score = (batch) => from(batch).pipe(mergeMap(allSteps, CONCURRENCY));
      return () => lastValueFrom(from(ids).pipe(bufferCount(1024), concatMap(score), reduce(add, 0)));
    },

    async effect() {
      const Effect = await import("effect/Effect");
      const ids = makeIds();
      const scores = Effect.forEach(ids, (id) => Effect.promise(() => allSteps(id)), { concurrency: CONCURRENCY });
      return async () => (await Effect.runPromise(scores)).reduce(add, 0);
    },
  },
};
