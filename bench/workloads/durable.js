// What each side promises:
// - Millrace: every step's result is synced to disk before the next step starts. Making the journal is timed too.
// - BullMQ: every step's result is in Redis before the next starts, and synced within a second.
// - DBOS: every step's result is committed to PostgreSQL, and synced, before the next starts.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { AT_ONCE, GUARANTEES, withBullmq, withDbos } from "./durable/peers.js";
import { missingServer, startPostgres, startRedis } from "./durable/servers.js";

const FLOWS = 2000;
const CHILDREN = 10_000;

const STEPS = [
  async (order) => ({ ...order, net: order.id % 97 }),
  async (order) => ({ ...order, tax: order.net * 2 }),
  async (order) => ({ ...order, total: order.net + order.tax }),
  async (order) => ({ ...order, label: `order ${order.id}` }),
  async (order) => order.total + order.label.length,
];
const [price] = STEPS;

const ordersUpTo = (length) => Array.from({ length }, (_, id) => ({ id }));
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const sumOfNets = (orders) => sum(orders.map(({ net }) => net));

const shared = {
  targets: [{ better: 10 }],
  skip: missingServer,
  setUp: async (place) => ({ redisPort: await startRedis(place), postgresUrl: await startPostgres(place) }),
};

function journalled(run, flow, { dir }) {
  return { before: () => join(dir, `${randomUUID()}.db`), run: (journal) => run(flow, undefined, { journal }) };
}

function bullmqChain(context, runSteps) {
  let results;
  return withBullmq(context, {
    removeOnComplete: { count: 0 },
    start(queue) {
      results = [];
      return queue.addBulk(ordersUpTo(FLOWS).map((value) => ({ name: "step", data: { step: 0, value } })));
    },
    process: (job, queue, finish) =>
      runSteps(job, queue, (result) => results.push(result) === FLOWS && finish(sum(results))),
  });
}

const chain = {
  ...shared,
  name: "durable-chain",
  title: `2,000 durable flows of 5 steps, 200 at once (${GUARANTEES})`,
  per: { count: FLOWS * STEPS.length, unit: "step" },
  expected: async () =>
    sum(
      await Promise.all(
        ordersUpTo(FLOWS).map((order) => STEPS.reduce((last, step) => last.then(step), Promise.resolve(order))),
      ),
    ),
  sides: {
    async millrace(context) {
      const { flow, reduce, run } = await import("millrace");
      const order = STEPS.reduce((steps, step, n) => steps.step(`step ${n}`, step), flow("order"));
      const into = reduce(
        () => 0,
        (total, result) => total + result,
      );
      return journalled(
        run,
        flow("orders").mapJoin(() => ordersUpTo(FLOWS), order, { concurrency: AT_ONCE, into }),
        context,
      );
    },

    "bullmq, a job a step": (context) =>
      bullmqChain(context, async ({ data: { step, value } }, queue, done) => {
        const result = await STEPS[step](value);
        if (step + 1 < STEPS.length) await queue.add("step", { step: step + 1, value: result });
        else done(result);
      }),

    "bullmq, a job a flow": (context) =>
      bullmqChain(context, async (job, _queue, done) => {
        let { step, value } = job.data;
        while (step < STEPS.length) {
          value = await STEPS[step++](value);
          // Completing the job stores the last result.
          if (step < STEPS.length) await job.updateData({ step, value });
        }
        done(value);
        return value;
      }),

    dbos: (context) =>
      withDbos(context, (DBOS, map) => {
        const order = DBOS.registerWorkflow(
          async (value) => {
            for (const [n, step] of STEPS.entries())
              value = await DBOS.runStep(() => step(value), { name: `step ${n}` });
            return value;
          },
          { name: "order" },
        );
        return async () => sum(await map(ordersUpTo(FLOWS), (value) => order(value)));
      }),
  },
};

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

export default [chain, fanIn];
