const ITEMS = 1_000_000;

// Ten distinct functions, as in a real pipeline. One function used ten times would flatter every side.
const steps = [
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
];
const add = (sum, amount) => (sum + amount) | 0;

const makeOrders = () =>
  Array.from({ length: ITEMS }, (_, id) => ({
    id,
    price: 1 + (id % 199),
    quantity: 1 + (id % 9),
    net: 0,
    discount: 0,
    tax: 0,
    shipping: 0,
  }));

export default {
  name: "sync-chain",
  title: "1M objects through 10 distinct synchronous steps, reduced",
  per: { count: ITEMS, unit: "item" },
  expected: () =>
    makeOrders().reduce(
      (sum, order) =>
        add(
          sum,
          steps.reduce((value, step) => step(value), order),
        ),
      0,
    ),
  targets: [{ better: 3 }],
  sides: {
    async millrace() {
      const { flow, reduce, run } = await import("millrace");
      const orders = makeOrders();
      const price = steps.reduce((chain, step, index) => chain.step(`step${index}`, step), flow("price"));
      const total = flow("total").mapJoin(() => orders, price, { into: reduce(() => 0, add) });
      return () => run(total, undefined);
    },

    async rxjs() {
      const { from, lastValueFrom, map, reduce } = await import("rxjs");
      const orders = makeOrders();
      return () => lastValueFrom(from(orders).pipe(...steps.map((step) => map(step)), reduce(add, 0)));
    },

    async effect() {
      const [Effect, Stream] = await Promise.all([import("effect/Effect"), import("effect/Stream")]);
      // Left alone, Effect maps the whole array at each step. Chunks that fit in the cache are several times faster.
      const orders = Stream.fromIterable(makeOrders(), { chunkSize: 1024 });
      const amounts = steps.reduce((stream, step) => Stream.map(stream, step), orders);
      return () => Effect.runPromise(Stream.runFold(amounts, () => 0, add));
    },
  },
};
