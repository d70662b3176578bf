// Ways of using flows that the headline cases do not cover. The target is to be no slower than the fastest peer.
import { availableParallelism } from "node:os";
import { sized } from "./support/size.js";

const COUNT = sized(100_000);
const SUM = (COUNT * (COUNT - 1)) / 2;

const numbers = (count = COUNT) => Array.from({ length: count }, (_, n) => n);
const same = async (n) => n;
const add = (sum, n) => sum + n;
const millrace = () => import("millrace");
const shape = (name, title, expected, sides, count = COUNT) => ({
  name: `shape-${name}`,
  title,
  per: { count, unit: "item" },
  expected,
  targets: [{ better: 1 }],
  sides,
});

async function sumOver(values) {
  let sum = 0;
  for await (const value of values) sum += value;
  return sum;
}

async function* slowly(values) {
  yield* values;
}

async function oneAfterAnother(call) {
  let sum = 0;
  for (let n = 0; n < COUNT; n++) sum += await call(n);
  return sum;
}

/** Twenty sets of five steps, each its own code on its own shape of object, as in a program with twenty pipelines. */
const twentyPipelines = () =>
  numbers(20).map((k) =>
    [`(n) => ({ f${k}: n })`, ...[1, 2, -3].map((d) => `(o) => ((o.f${k} += ${d}), o)`), `(o) => o.f${k}`].map((text) =>
      (0, eval)(text),
    ),
  );

const linksOf = (n) => [2 * n + 1, 2 * n + 2, n >> 1].filter((link) => link < COUNT);
const BUFFERS = sized(500);
const buffers = function* () {
  for (let n = 0; n < BUFFERS; n++) yield Buffer.alloc(1 << 20, n);
};

export default [
  shape("stream", "stream over an async iterable", SUM, {
    async millrace() {
      const [{ node, stream }, all] = [await millrace(), numbers()];
      const step = node("same", same);
      return () => sumOver(stream(step, slowly(all)));
    },
    async "p-map iterable"() {
      const [{ pMapIterable }, all] = [await import("p-map"), numbers()];
      return () => sumOver(pMapIterable(slowly(all), same, { concurrency: 64 }));
    },
  }),

  shape("separate-runs", "100,000 separate runs of two async steps", SUM, {
    async millrace() {
      const { flow, run } = await millrace();
      const small = flow("small").step("first", same).step("second", same);
      return () => oneAfterAnother((n) => run(small, n));
    },
    async effect() {
      const Effect = await import("effect/Effect");
      const step = (n) => Effect.promise(() => same(n));
      return () => oneAfterAnother((n) => Effect.runPromise(Effect.flatMap(step(n), step)));
    },
    async rxjs() {
      const { lastValueFrom, mergeMap, of } = await import("rxjs");
      return () => oneAfterAnother((n) => lastValueFrom(of(n).pipe(mergeMap(same), mergeMap(same))));
    },
  }),

  shape(
    "twenty-flows",
    "twenty different synchronous flows in one process",
    20 * SUM,
    {
      async millrace() {
        const [{ flow, reduce, run }, all] = [await millrace(), numbers()];
        const flows = twentyPipelines().map((steps) => {
          const child = steps.reduce((chain, step, n) => chain.step(`step${n}`, step), flow("item"));
          return flow("total").mapJoin(() => all, child, { into: reduce(() => 0, add) });
        });
        return async () => (await Promise.all(flows.map((each) => run(each)))).reduce(add);
      },
      async rxjs() {
        const [{ from, lastValueFrom, map, reduce }, all] = [await import("rxjs"), numbers()];
        const pipes = twentyPipelines().map((steps) => from(all).pipe(...steps.map((s) => map(s)), reduce(add, 0)));
        return async () => (await Promise.all(pipes.map((each) => lastValueFrom(each)))).reduce(add);
      },
    },
    20 * COUNT,
  ),

  shape("deep-recursion", "a flow that calls itself 100,000 deep", COUNT, {
    async millrace() {
      const { flow, run } = await millrace();
      const deeper = flow("deeper")
        .step("down", async (n) => n - 1)
        .call(() => depth)
        .step("up", (n) => n + 1);
      const depth = flow("depth").branch((n) => n > 0, { true: deeper, false: flow("bottom") });
      return () => run(depth, COUNT);
    },
    "async function"() {
      const down = async (n) => n - 1;
      const depth = async (n) => (n > 0 ? (await depth(await down(n))) + 1 : 0);
      return () => depth(COUNT);
    },
  }),

  shape("gather", "recursive dispatch with distinctBy, beside p-map level by level", SUM, {
    async millrace() {
      const { flow, reduce, run } = await millrace();
      const page = flow("page")
        .step("visit", same)
        .mapDispatch(linksOf, () => page);
      const crawl = flow("crawl").gather(() => [0], page, { distinctBy: (n) => n, into: reduce(() => 0, add) });
      return () => run(crawl);
    },
    async "p-map"() {
      const { default: pMap } = await import("p-map");
      return async () => {
        const seen = new Set([0]);
        let sum = 0;
        for (let level = [0]; level.length > 0;) {
          const pages = await pMap(level, same, { concurrency: 64 });
          sum = pages.reduce(add, sum);
          level = pages.flatMap(linksOf).filter((link) => !seen.has(link) && seen.add(link));
        }
        return sum;
      };
    },
  }),

  shape("star", "graphJoin over a star, beside a promise for each vertex under p-limit", COUNT, {
    async millrace() {
      const [{ flow, node, run }, { Graph }] = [await millrace(), await import("millrace/graph")];
      const star = Graph.from(numbers(), { id: (n) => n, needs: (n) => (n > 0 ? [0] : []) });
      const all = flow("star").graphJoin(
        () => star,
        node("task", async ({ inputs }) => inputs.size),
      );
      return async () => (await run(all)).size;
    },
    async "p-limit"() {
      const limit = (await import("p-limit")).default(64);
      const needs = numbers().map((n) => (n > 0 ? [0] : []));
      return async () => {
        const results = [];
        for (const ids of needs) {
          results.push(Promise.all(ids.map((id) => results[id])).then((inputs) => limit(same, inputs.length)));
        }
        return (await Promise.all(results)).length;
      };
    },
  }),

  shape(
    "large-buffers",
    "500 buffers of 1 MB hashed on threads that both sides keep between runs",
    BUFFERS * 64,
    {
      async millrace() {
        const [{ run }, module] = [await millrace(), new URL("./offload/hash-flow.js", import.meta.url)];
        const { default: hashes } = await import(module);
        return () => run(hashes, buffers(), { module, keepThreads: true });
      },
      async tinypool() {
        const [{ default: Tinypool }, { default: pMap }] = [await import("tinypool"), await import("p-map")];
        const threads = availableParallelism();
        const filename = new URL("./offload/hash.js", import.meta.url).href;
        const pool = new Tinypool({ filename, minThreads: threads, maxThreads: threads, concurrentTasksPerWorker: 4 });
        const hashAll = () => pMap(buffers(), (bytes) => pool.run(bytes), { concurrency: 4 * threads });
        return { run: async () => (await hashAll()).join("").length, close: () => pool.destroy() };
      },
    },
    BUFFERS,
  ),
];
