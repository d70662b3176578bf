import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { items, totalOf } from "./cluster/items.js";
import { startRedis } from "./durable/servers.js";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const FLOWS = path("./cluster/flows.js");
const BULK = 1000;

const onRedis = {
  skip: () => (spawnSync("redis-server", ["--version"]).error ? "needs redis-server" : undefined),
  setUp: async (context) => ({ url: `redis://127.0.0.1:${await startRedis(context, "no")}` }),
};

/** Starts the processes, and gives the function that ends them. */
async function startWorkers(count, args) {
  const workers = Array.from({ length: count }, () =>
    spawn(process.execPath, args, { stdio: ["ignore", "ignore", "pipe"] }),
  );
  const kill = () => workers.forEach((worker) => worker.kill("SIGKILL"));
  process.once("exit", kill);
  const ready = (worker) =>
    new Promise((resolve, reject) => {
      let log = "";
      worker.stderr.on("data", (text) => (log += text).includes("is ready") && resolve());
      worker.on("exit", () => reject(new Error(`A worker stopped:\n${log}`)));
    });
  await Promise.all(workers.map(ready));
  return () => (kill(), Promise.all(workers.map((worker) => once(worker, "exit"))));
}

/** Each run connects, finds its workers and clears up after itself, and that is timed. */
const withMillrace =
  (name, input, workers, flags = []) =>
  async ({ url }) => {
    const { run } = await import("millrace");
    const flows = await import(FLOWS);
    const close = await startWorkers(workers, [path("../../dist/cli.js"), "worker", FLOWS, "--cluster", url, ...flags]);
    return {
      before: () => process.cpuUsage(),
      run: async (before) => ({ sum: await run(flows[name], input, { cluster: url }), cpu: process.cpuUsage(before) }),
      result: ({ sum }) => sum,
      metrics: ({ cpu }) => ({ coordinatorCpuMs: (cpu.user + cpu.system) / 1000 }),
      close,
    };
  };

/** A job an item, added in bulk, with results read from the event stream. Its connections are made beforehand. */
async function withBullmq({ url }, count) {
  const { Queue, QueueEvents } = await import("bullmq");
  const { Redis } = await import("ioredis");
  const connection = new Redis(url, { maxRetriesPerRequest: null });
  const queue = new Queue("items", { connection, streams: { events: { maxLen: 100_000 } } });
  const events = new QueueEvents("items", { connection });
  const stopWorkers = await startWorkers(2, [path("./cluster/bullmq-worker.js"), url]);
  await events.waitUntilReady();
  const run = () =>
    new Promise((resolve, reject) => {
      const pending = items({ count });
      let sum = 0;
      let done = 0;
      const addSome = () => {
        const jobs = [];
        for (let next; jobs.length < BULK && !(next = pending.next()).done;) {
          jobs.push({ name: "price", data: next.value, opts: { removeOnComplete: true } });
        }
        queue.addBulk(jobs).catch(reject);
      };
      events.removeAllListeners("completed").on("completed", ({ returnvalue }) => {
        sum += returnvalue;
        if (++done === count) resolve(sum);
        else if (done % BULK === 0) addSome();
      });
      for (let bulks = 0; bulks < 4; bulks++) addSome();
    });
  return { run, close: () => Promise.all([stopWorkers(), events.close()]) };
}

const SMALL = { count: 200_000 };
const WAITING = { count: 3200, waitMs: 200 };
const CAPACITY = ["--concurrency", "16", "--threads", "1"];

export default [
  {
    ...onRedis,
    name: "cluster-small",
    title: "200,000 small items through two workers and Redis on loopback",
    per: { count: SMALL.count, unit: "item" },
    expected: () => totalOf(SMALL.count),
    targets: [{ better: 20 }],
    sides: {
      millrace: withMillrace("small", SMALL, 2),
      "bullmq, a job an item": (context) => withBullmq(context, SMALL.count),
    },
  },
  {
    ...onRedis,
    name: "cluster-scaling",
    title: "3,200 items that wait 200 ms each, on 8 workers that take 16 at once",
    per: { count: WAITING.count, unit: "item" },
    expected: () => totalOf(WAITING.count),
    targets: [{ better: 7, against: "baseline one worker" }],
    // One worker takes 40 s, nearly all of it asleep, and its time hardly varies.
    warmUps: 0,
    runs: 3,
    sides: {
      millrace: withMillrace("waiting", WAITING, 8, CAPACITY),
      "baseline one worker": withMillrace("waiting", WAITING, 1, CAPACITY),
    },
  },
];
