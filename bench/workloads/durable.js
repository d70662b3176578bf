// What each side promises:
// - Millrace: every step's result is synced to disk before the next step starts. Making the journal is timed too.
// - BullMQ: every step's result is in Redis before the next starts, and synced within a second.
// - DBOS: every step's result is committed to PostgreSQL, and synced, before the next starts.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { sized } from "./support/size.js";
import { AT_ONCE, dbosChain, GUARANTEES, withBullmq, withDbos } from "./durable/peers.js";
import { missingServer, startPostgres, startRedis } from "./durable/servers.js";

const CHILDREN = sized(10_000);

const STEPS = [
  async (order) => ({ ...order, net: order.id % 97 }),
  async (order) => ({ ...order, tax: order.net * 2 }),
  async (order) => ({ ...order, total: order.net + order.tax }),
  async (order) => ({ ...order, label: `order ${order.id}` }),
  async (order) => order.total + order.label.length,
];
const [price] = STEPS;

const upTo = (length, make) => Array.from({ length }, (_, n) => make(n));
const ordersUpTo = (length) => upTo(length, (id) => ({ id }));
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const sumOfNets = (orders) => sum(orders.map(({ net }) => net));

/** The last step of each gives a number. */
const SHAPES = {
  orders: { title: "small objects", flows: 2000, inputOf: (id) => ({ id }), steps: STEPS },
  carts: {
    title: "nested objects",
    flows: 2000,
    inputOf: (n) => ({
      customer: { name: `Customer ${n}`, isMember: n % 3 === 0 },
      lines: upTo(1 + (n % 6), (line) => ({ sku: `SKU-${n}-${line}`, count: 1 + line, cents: 199 + (n % 50) })),
    }),
    steps: [
      async (cart) => ({ ...cart, lines: cart.lines.map((line) => ({ ...line, total: line.count * line.cents })) }),
      async (cart) => ({ ...cart, total: sum(cart.lines.map(({ total }) => total)) }),
      async ({ total, customer }) => total - (customer.isMember ? 100 : 0),
    ],
  },
  letters: {
    title: "texts of up to 1 KB",
    flows: 1000,
    inputOf: (n) => `Chère cliente n° ${n}, votre colis est parti. `.repeat(1 + ((n * 7) % 20)),
    steps: [
      async (text) => text.trim(),
      async (text) => `Objet : livraison\n\n${text}`,
      async (text) => text.replace("colis", "paquet"),
      async (text) => `${text}\n\nCordialement`,
      async (text) => `<p>${text}</p>`,
      async (html) => `<body>${html}</body>`,
      async (html) => ({ html, size: html.length }),
      async ({ html, size }) => size + html.indexOf("paquet"),
    ],
  },
};

const shared = {
  targets: [{ better: 10 }],
  skip: missingServer,
  setUp: async (place) => ({
    redisPort: await startRedis(place),
    postgresUrl: place.sides.includes("dbos") && (await startPostgres(place)),
  }),
};

function journalled(run, flow, { dir }) {
  return { before: () => join(dir, `${randomUUID()}.db`), run: (journal) => run(flow, undefined, { journal }) };
}

function bullmqChain(context, inputs, runSteps) {
  let results, count;
  return withBullmq(context, {
    removeOnComplete: { count: 0 },
    start(queue) {
      const values = inputs();
      [results, count] = [[], values.length];
      return queue.addBulk(values.map((value) => ({ name: "step", data: { step: 0, value } })));
    },
    process: (job, queue, finish) =>
      runSteps(job, queue, (result) => results.push(result) === count && finish(sum(results))),
  });
}

function chain([shape, { title, flows, inputOf, steps }]) {
  const count = sized(flows);
  const inputs = () => upTo(count, inputOf);
  return {
    ...shared,
    name: `durable-chain-${shape}`,
    group: "durable-chain",
    title: `${count.toLocaleString("en")} durable flows of ${steps.length} steps on ${title}, 200 at once (${GUARANTEES})`,
    per: { count: count * steps.length, unit: "step" },
    expected: async () =>
      sum(
        await Promise.all(
          inputs().map((order) => steps.reduce((last, step) => last.then(step), Promise.resolve(order))),
        ),
      ),
    sides: {
      async millrace(context) {
        const { flow, reduce, run } = await import("millrace");
        const order = steps.reduce((built, step, n) => built.step(`step ${n}`, step), flow("order"));
        const into = reduce(
          () => 0,
          (total, result) => total + result,
        );
        return journalled(run, flow("orders").mapJoin(inputs, order, { concurrency: AT_ONCE, into }), context);
      },

      "bullmq, a job a step": (context) =>
        bullmqChain(context, inputs, async ({ data: { step, value } }, queue, done) => {
          const result = await steps[step](value);
          if (step + 1 < steps.length) await queue.add("step", { step: step + 1, value: result });
          else done(result);
        }),

      "bullmq, a job a flow": (context) =>
        bullmqChain(context, inputs, async (job, _queue, done) => {
          let { step, value } = job.data;
          while (step < steps.length) {
            value = await steps[step++](value);
            // Completing the job stores the last result.
            if (step < steps.length) await job.updateData({ step, value });
          }
          done(value);
          return value;
        }),

      dbos: (context) =>
        withDbos(context, (DBOS, map) => {
          const order = dbosChain(DBOS, steps);
          return async () => sum(await map(inputs(), (value) => order(value)));
        }),
    },
  };
}

const fanIn = {
  ...shared,
  name: "durable-join",
  title: `a durable join of 10,000 children, 200 at once (${GUARANTEES})`,
  per: { count: CHILDREN, unit: "child" },
  expected: async () => sumOfNets(await Promise.all(ordersUpTo(CHILDREN).map(price))),
  sides: {
    async millrace(context) {
      const { flow, run } = await import("millrace");
      const orders = flow("orders")
        .mapJoin(() => ordersUpTo(CHILDREN), flow("order").step("price", price), { concurrency: AT_ONCE })
        .step("sum", sumOfNets);
      return journalled(run, orders, context);
    },

    bullmq: (context) =>
      withBullmq(context, {
        removeOnComplete: { count: 0 },
        start({ name: queueName }, flows) {
          const children = ordersUpTo(CHILDREN).map((data) => ({ name: "price", queueName, data }));
          return flows.add({ name: "sum", queueName, children });
        },
        process: async (job, _queue, finish) =>
          job.name === "price" ? price(job.data) : finish(sumOfNets(Object.values(await job.getChildrenValues()))),
      }),

    // Steps of one workflow, which cost less than child workflows.
    dbos: (context) =>
      withDbos(context, (DBOS, map) =>
        DBOS.registerWorkflow(
          async () => {
            const priced = await map(ordersUpTo(CHILDREN), (order) =>
              DBOS.runStep(() => price(order), { name: "price" }),
            );
            return DBOS.runStep(async () => sumOfNets(priced), { name: "sum" });
          },
          { name: "orders" },
        ),
      ),
  },
};

export default [...Object.entries(SHAPES).map(chain), fanIn];
