import { randomUUID } from "node:crypto";

export const AT_ONCE = 200;
export const GUARANTEES = "Millrace and DBOS sync every commit; BullMQ's Redis syncs each second";

/** One worker on one queue. A run calls `start`, and lasts until the processor calls `finish`. */
export async function withBullmq({ redisPort }, { start, process, removeOnComplete }) {
  const { FlowProducer, Queue, Worker } = await import("bullmq");
  const connection = { host: "127.0.0.1", port: redisPort, maxRetriesPerRequest: null };
  const queue = new Queue(randomUUID(), { connection });
  const flows = new FlowProducer({ connection });
  let finish;
  const worker = new Worker(queue.name, (job) => process(job, queue, finish), {
    connection,
    concurrency: AT_ONCE,
    removeOnComplete,
  });
  await Promise.all([queue, flows, worker].map((client) => client.waitUntilReady()));
  return {
    run: () => new Promise((resolve, reject) => void ((finish = resolve), start(queue, flows).catch(reject))),
    close: () => Promise.all([worker, queue, flows].map((client) => client.close())),
  };
}

/** A workflow that passes its input through the steps, and stores each result. */
export function dbosChain(DBOS, steps) {
  const chain = async (value) => {
    for (const [n, step] of steps.entries()) value = await DBOS.runStep(() => step(value), { name: `step ${n}` });
    return value;
  };
  return DBOS.registerWorkflow(chain, { name: "order" });
}

export async function withDbos({ postgresUrl }, define) {
  const { DBOS } = await import("@dbos-inc/dbos-sdk");
  const { default: pMap } = await import("p-map");
  const run = define(DBOS, (items, mapper) => pMap(items, mapper, { concurrency: AT_ONCE }));
  DBOS.setConfig({ name: "bench", systemDatabaseUrl: postgresUrl, logLevel: "error", runAdminServer: false });
  await DBOS.launch();
  return { run, close: () => DBOS.shutdown() };
}
