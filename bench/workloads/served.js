// Flows of three steps, each started by a caller that waits for its result. Every side stores the input before the first
// step, and each step's result before the next. Services and connections are open before the timing begins.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { AT_ONCE, dbosChain, GUARANTEES, withBullmq, withDbos } from "./durable/peers.js";
import { missingServer, startPostgres, startRedis } from "./durable/servers.js";

const upTo = (length) => Array.from({ length }, (_, n) => n);

/** `idOf` gives no id where the library is to make one. */
const SHAPES = {
  small: {
    inputOf: (n) => ({ n }),
    idOf: (n, run) => `order-${run}-${n}`,
    steps: [
      async (order) => ({ ...order, net: order.n % 97 }),
      async (order) => ({ ...order, tax: order.net * 2 }),
      async (order) => order.net + order.tax,
    ],
  },
  carts: {
    inputOf: (n) => ({
      customer: { name: `Customer ${n}`, email: `c${n}@example.com` },
      lines: upTo(2 + (n % 9)).map((line) => ({ sku: `SKU-${n}-${line}`, count: 1 + line, cents: 199 + (n % 50) })),
    }),
    idOf: () => undefined,
    steps: [
      async (cart) => ({ ...cart, lines: cart.lines.map((line) => ({ ...line, total: line.count * line.cents })) }),
      async (cart) => ({ ...cart, total: cart.lines.reduce((sum, { total }) => sum + total, 0) }),
      async ({ total, customer }) => total + customer.email.length,
    ],
  },
  messages: {
    inputOf: (n) => ({
      to: [`u${n}@example.org`, `team${n % 7}@example.org`],
      subject: `Réunion n° ${n}`,
      body: `Bonjour, voici le point ${n}. `.repeat(5 + ((n * 13) % 60)),
    }),
    // Ids that come from elsewhere, in no order.
    idOf: () => randomUUID(),
    steps: [
      async (message) => ({ ...message, words: message.body.split(" ").length }),
      async ({ to, subject, words }) => ({ receipts: to.map((address) => `${address}: ${subject}`), words }),
      async ({ receipts, words }) => receipts.join().length + words,
    ],
  },
};

/** Adds up `call(n)` for each n, from `width` callers. */
async function drive(count, width, call) {
  let [next, total] = [0, 0];
  const caller = async () => {
    while (next < count) {
      const result = await call(next++);
      total += result;
    }
  };
  await Promise.all(upTo(width).map(caller));
  return total;
}

function sidesOf({ inputOf, idOf, steps }, count, width) {
  let runs = 0;
  const driving = (call) => () => (runs++, drive(count, width, (n) => call(inputOf(n), idOf(n, runs))));
  return {
    async millrace({ dir }) {
      const { flow, serve } = await import("millrace");
      const order = steps.reduce((built, step, n) => built.step(`step ${n}`, step), flow("order"));
      const service = await serve(order, { journal: join(dir, `${randomUUID()}.db`), concurrency: AT_ONCE });
      const run = driving(async (input, id) => service.result((await service.start(input, { id })).id));
      return { run, close: () => service.close() };
    },

    // The worker is in the caller's process, and answers it directly, which is faster than QueueEvents.
    bullmq(context) {
      const callers = new Map();
      let tickets = 0;
      const add = (queue, value, jobId) =>
        new Promise((resolve, reject) => {
          callers.set(++tickets, resolve);
          queue.add("order", { ticket: tickets, step: 0, value }, { jobId }).catch(reject);
        });
      let finish;
      return withBullmq(context, {
        removeOnComplete: { count: 0 },
        start: (queue) => driving((value, id) => add(queue, value, id))().then((total) => finish(total)),
        async process(job, _queue, done) {
          let { ticket, step, value } = job.data;
          while (step < steps.length) {
            value = await steps[step++](value);
            if (step < steps.length) await job.updateData({ ticket, step, value });
          }
          finish = done;
          callers.get(ticket)(value);
          callers.delete(ticket);
          return value;
        },
      });
    },

    dbos: (context) =>
      withDbos(context, (DBOS) => {
        const order = dbosChain(DBOS, steps);
        return driving((input, id) => (id ? DBOS.withNextWorkflowID(id, () => order(input)) : order(input)));
      }),
  };
}

function served(group, count, width) {
  return Object.entries(SHAPES).map(([name, shape]) => {
    const { millrace, bullmq, dbos } = sidesOf(shape, count, width);
    return {
      name: `${group}-${name}`,
      group,
      title: `${count.toLocaleString("en")} served flows of 3 steps, ${width} at once, from start to result (${GUARANTEES})`,
      per: { count, unit: "flow" },
      targets: [{ better: 4 }],
      skip: missingServer,
      setUp: async (place) => ({ redisPort: await startRedis(place), postgresUrl: await startPostgres(place) }),
      expected: () =>
        drive(count, 1, (n) => shape.steps.reduce((last, step) => last.then(step), Promise.resolve(shape.inputOf(n)))),
      // One at a time, a flow's time is that of its syncs, so a side that waits for none is shown, but is no peer.
      sides: { millrace, [width === 1 ? "baseline bullmq" : "bullmq"]: bullmq, dbos },
    };
  });
}

/** A service with this many flows that wait, as its process left it. */
async function fill(journal, count) {
  const service = await (await import("millrace")).serve(await approvals(), { journal, concurrency: 1000 });
  await drive(count, 1000, async (n) => void (await service.start({ n }, { id: `order-${n}` })));
  const isBusy = async (state) => (await service.list({ state, limit: 1 })).length > 0;
  while ((await isBusy("queued")) || (await isBusy("running")));
  await service.close();
}

async function approvals() {
  const { flow } = await import("millrace");
  return flow("order")
    .step("charge", SHAPES.small.steps[0])
    .waitFor("approval", { timeoutMs: 72 * 3600 * 1000, as: "approval" });
}

const restarting =
  (count) =>
  async ({ dir }) => {
    const [{ serve }, order] = [await import("millrace"), await approvals()];
    return {
      async run() {
        const service = await serve(order, { journal: join(dir, `${count}.db`) });
        const [{ id }] = await service.list({ state: "waiting", after: `order-${count / 2}`, limit: 1 });
        await service.signal(id, "approval", "yes");
        return { service, result: await service.result(id) };
      },
      result: async ({ service, result }) => (await service.close(), result.approval),
    };
  };

const waiting = {
  name: "served-waiting",
  title: "restart a service, and take one flow to its end: with 1M flows waiting, and with 10,000",
  expected: "yes",
  fresh: true,
  warmUps: 0,
  async setUp({ dir }) {
    for (const count of [10_000, 1e6]) await fill(join(dir, `${count}.db`), count);
    return {};
  },
  targets: ["time", "peakMemory"].map((metric) => ({ within: 1.25, against: "baseline 10,000", metric })),
  sides: { millrace: restarting(1e6), "baseline 10,000": restarting(10_000) },
};

export default [...served("served-many", 2000, AT_ONCE), ...served("served-single", 200, 1), waiting];
