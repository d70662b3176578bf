// Each arrow and step option, beside p-map with the library or the few lines that a user would add to it.
// The steps do no work, so this measures overhead alone. The target is to be no slower than the peer.
import { sized } from "./support/size.js";

const ITEMS = sized(100_000);
const AT_ONCE = { concurrency: 64 };

const items = () => Array.from({ length: ITEMS }, (_, n) => n);
const same = async (n) => n;
const twice = async (n) => 2 * n;
const add = (sum, n) => sum + n;
const sumOf = (valueOf) => () => items().reduce((sum, n) => sum + valueOf(n), 0);

const REFUSAL = new Error("refused");
async function refuseOdd(n) {
  if (n % 2) throw REFUSAL;
  return n;
}

const wideRow = (n) => Object.fromEntries(Array.from({ length: 100 }, (_, column) => [`column${column}`, n]));

/** `child(millrace)` gives the flow for one item, and `mapper()` the peer's function for one. */
function perItem(name, title, valueOf, child, mapper, inputs = items) {
  return {
    name: `feature-${name}`,
    title,
    per: { count: inputs === items ? ITEMS : ITEMS / 10, unit: "item" },
    expected: inputs === items ? sumOf(valueOf) : () => inputs().map(valueOf).reduce(add),
    targets: [{ better: 1 }],
    sides: {
      async millrace() {
        const millrace = await import("millrace");
        const all = inputs();
        const into = millrace.reduce(() => 0, add);
        const total = millrace.flow("total").mapJoin(() => all, child(millrace), { into });
        return () => millrace.run(total);
      },
      async "p-map"() {
        const { default: pMap } = await import("p-map");
        const [all, map] = [inputs(), await mapper(pMap)];
        return async () => (await pMap(all, map, AT_ONCE)).reduce(add, 0);
      },
    },
  };
}

const peer = async (name) => (await import(name)).default;

export default [
  perItem(
    "call",
    "call",
    (n) => n,
    ({ flow, node }) => flow("item").call(node("same", same)),
    () => async (n) => await same(n),
  ),
  perItem(
    "branch",
    "branch",
    (n) => (n % 2 ? n : 2 * n),
    ({ flow, node }) => flow("item").branch((n) => n % 2, { 1: node("same", same), 0: node("twice", twice) }),
    () => (n) => (n % 2 ? same(n) : twice(n)),
  ),
  perItem(
    "fork",
    "forkJoin of two, beside Promise.all",
    (n) => 3 * n,
    ({ flow, node }) =>
      flow("item")
        .forkJoin({ a: node("same", same), b: node("twice", twice) })
        .step("add", ({ a, b }) => a + b),
    () => async (n) => {
      const [a, b] = await Promise.all([same(n), twice(n)]);
      return a + b;
    },
  ),
  perItem(
    "fork-wide",
    "forkJoin of rows with 100 fields, beside Promise.all and structuredClone",
    (row) => 2 * row.column7,
    ({ flow, node }) =>
      flow("item")
        .forkJoin({ a: node("a", async (row) => row.column7), b: node("b", async (row) => row.column70) })
        .step("add", ({ a, b }) => a + b),
    () => async (row) => (await Promise.all([same(structuredClone(row).column7), same(row.column70)])).reduce(add),
    () => Array.from({ length: ITEMS / 10 }, (_, n) => wideRow(n)),
  ),
  perItem(
    "small-joins",
    "a mapJoin of two for each item, beside a nested p-map",
    (n) => 2 * n,
    ({ flow, node, reduce }) => flow("item").mapJoin((n) => [n, n], node("same", same), { into: reduce(() => 0, add) }),
    (pMap) => async (n) => (await pMap([n, n], same, AT_ONCE)).reduce(add),
  ),
  perItem(
    "loop",
    "loop of five turns",
    (n) => n + 5,
    ({ flow, node }) =>
      flow("item")
        .step("begin", (n) => ({ n, turns: 0 }))
        .loop(
          node("turn", async ({ n, turns }) => ({ n: n + 1, turns: turns + 1 })),
          { until: ({ turns }) => turns === 5 },
        )
        .step("end", ({ n }) => n),
    () => async (n) => {
      const turn = async ({ n, turns }) => ({ n: n + 1, turns: turns + 1 });
      let state = { n, turns: 0 };
      do state = await turn(state);
      while (state.turns < 5);
      return state.n;
    },
  ),
  perItem(
    "recover",
    "recover, with half the items failing, beside catch",
    (n) => (n % 2 ? 0 : n),
    ({ flow }) =>
      flow("item")
        .step("refuse", refuseOdd)
        .recover("zero", () => 0),
    () => (n) => refuseOdd(n).catch(() => 0),
  ),
  perItem(
    "retry",
    "retry, never needed, beside p-retry",
    (n) => n,
    ({ node }) => node("same", same, { retry: { attempts: 3 } }),
    async () => {
      const pRetry = await peer("p-retry");
      return (n) => pRetry(() => same(n), { retries: 2 });
    },
  ),
  perItem(
    "timeout",
    "timeoutMs, never reached, beside p-timeout",
    (n) => n,
    ({ node }) => node("same", same, { timeoutMs: 60_000 }),
    async () => {
      const pTimeout = await peer("p-timeout");
      return (n) => pTimeout(same(n), { milliseconds: 60_000 });
    },
  ),
  perItem(
    "limit",
    "a step's concurrency of 8, always full, beside p-limit",
    (n) => n,
    ({ node }) => node("same", same, { concurrency: 8 }),
    async () => {
      const limit = (await peer("p-limit"))(8);
      return (n) => limit(same, n);
    },
  ),
  perItem(
    "limiter-keys",
    "a limiter with 100,000 keys, beside a p-limit for each",
    (n) => n,
    ({ node, limiter }) => node("same", same, { limit: limiter({ concurrency: 1, key: (n) => n }) }),
    async () => {
      const [pLimit, limits] = [await peer("p-limit"), new Map()];
      return (n) => (limits.get(n) ?? limits.set(n, pLimit(1)).get(n))(same, n);
    },
  ),
  perItem(
    "stateful",
    "an async stateful node with 1,000 keys, beside a Map and a p-limit for each key",
    (n) => n,
    ({ stateful }) =>
      stateful(
        "count",
        () => ({ seen: 0 }),
        async (state, n) => (state.seen++, n),
        { key: (n) => n % 1000 },
      ),
    async () => {
      const pLimit = await peer("p-limit");
      const states = Array.from({ length: 1000 }, () => ({ seen: 0, limit: pLimit(1) }));
      return (n) => states[n % 1000].limit(async () => (states[n % 1000].seen++, n));
    },
  ),
  perItem(
    "batched",
    "batched, beside DataLoader",
    (n) => n,
    ({ batched }) => batched("same", same),
    async () => {
      const loader = new (await peer("dataloader"))(same, { cache: false, maxBatchSize: 100 });
      return (n) => loader.load(n);
    },
  ),
];
