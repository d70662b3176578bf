// The steps do little, so what is measured is the cost of running them. They are distinct functions, as in a real
// pipeline: one function used many times would flatter every side.
import { sized } from "./support/size.js";

const ITEMS = sized(1_000_000);
const METHODS = ["GET", "GET", "POST", "GET", "DELETE"];

/** A stage is a function, or `{ keep }` for a filter. The last gives a whole number. */
const SHAPES = {
  orders: {
    title: "objects through 10 steps",
    item: (id) => ({ id, price: 1 + (id % 199), quantity: 1 + (id % 9), net: 0, discount: 0, tax: 0, shipping: 0 }),
    stages: [
      (order) => ((order.net = order.price * order.quantity), order),
      (order) => ((order.discount = order.quantity > 5 ? order.net >> 3 : 0), order),
      (order) => ((order.net -= order.discount), order),
      (order) => ((order.tax = order.net >> 2), order),
      (order) => ((order.shipping = order.net > 500 ? 0 : 40), order),
      (order) => ({ id: order.id, total: order.net + order.tax + order.shipping, points: 0 }),
      (invoice) => ((invoice.points = invoice.total >> 4), invoice),
      (invoice) => ((invoice.total += invoice.id & 3), invoice),
      (invoice) => ((invoice.points += invoice.total & 1), invoice),
      (invoice) => invoice.total - invoice.points,
    ],
  },
  readings: {
    title: "fractions through 4 steps and 2 filters",
    item: (n) => ((n * 7919) % 12_000) / 100,
    stages: [
      { keep: (fahrenheit) => fahrenheit > 5 },
      (fahrenheit) => (fahrenheit - 32) / 1.8,
      (celsius) => celsius * 1.02 + 0.3,
      { keep: (celsius) => celsius < 40 },
      (celsius) => Math.abs(celsius - 18),
      (gap) => Math.round(gap * 10),
    ],
  },
  log: {
    title: "lines of text through 4 steps and a filter",
    item: (n) => `${n % 11 ? 200 : 404} ${METHODS[n % 5]} /p/${n % 9973}`,
    stages: [
      (line) => ({ line, isFound: line.charCodeAt(0) === 50 }),
      { keep: ({ isFound }) => isFound },
      ({ line }) => ({ isRead: line[4] === "G", size: line.length }),
      ({ isRead, size }) => (isRead ? size : size * 4),
      (cost) => cost + 1,
    ],
  },
};

const add = (sum, amount) => (sum + amount) | 0;

function amountOf(value, stages) {
  for (const stage of stages) {
    if (!stage.keep) value = stage(value);
    else if (!stage.keep(value)) return 0;
  }
  return value;
}

export default Object.entries(SHAPES).map(([shape, { title, item, stages }]) => {
  const makeItems = () => Array.from({ length: ITEMS }, (_, n) => item(n));
  return {
    name: `sync-chain-${shape}`,
    group: "sync-chain",
    title: `1M ${title}, all synchronous, reduced`,
    per: { count: ITEMS, unit: "item" },
    expected: () => makeItems().reduce((sum, value) => add(sum, amountOf(value, stages)), 0),
    targets: [{ better: 3.5 }],
    sides: {
      async millrace() {
        const { flow, reduce, run } = await import("millrace");
        const items = makeItems();
        const each = stages.reduce(
          (chain, stage, n) => (stage.keep ? chain.filter(`filter${n}`, stage.keep) : chain.step(`step${n}`, stage)),
          flow("item"),
        );
        const total = flow("total").mapJoin(() => items, each, { into: reduce(() => 0, add) });
        return () => run(total, undefined);
      },

      async rxjs() {
        const { filter, from, lastValueFrom, map, reduce } = await import("rxjs");
        const items = makeItems();
        const operators = stages.map((stage) => (stage.keep ? filter(stage.keep) : map(stage)));
        return () => lastValueFrom(from(items).pipe(...operators, reduce(add, 0)));
      },

      async effect() {
        const [Effect, Stream] = await Promise.all([import("effect/Effect"), import("effect/Stream")]);
        // Left alone, Effect maps the whole array at each step. Chunks that fit in the cache are several times faster.
        const amounts = stages.reduce(
          (stream, stage) => (stage.keep ? Stream.filter(stream, stage.keep) : Stream.map(stream, stage)),
          Stream.fromIterable(makeItems(), { chunkSize: 1024 }),
        );
        return () => Effect.runPromise(Stream.runFold(amounts, () => 0, add));
      },
    },
  };
});
