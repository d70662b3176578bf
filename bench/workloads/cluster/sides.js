import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startRedis } from "../durable/servers.js";

export const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
export const CLI = path("../../../dist/cli.js");
export const FLOWS = path("./flows.js");

export const onRedis = {
  skip: () => (spawnSync("redis-server", ["--version"]).error ? "needs redis-server" : undefined),
  setUp: async (context) => ({ url: `redis://127.0.0.1:${await startRedis(context, "no")}` }),
};

/** Starts the processes, and gives the function that ends them. */
export async function startWorkers(count, args) {
  const workers = Array.from({ length: count }, () =>
    spawn(process.execPath, args, { stdio: ["ignore", "ignore", "pipe"] }),
  );
  const kill = () => workers.forEach((worker) => worker.kill("SIGKILL"));
  process.once("exit", kill);
  const ready = (worker) =>
    new Promise((resolve, reject) => {
      let log = "";
      worker.stderr.on("data", (text) => (log = (log + text).slice(-2000)).includes("is ready") && resolve());
      worker.on("exit", () => reject(new Error(`A worker stopped:\n${log}`)));
    });
  await Promise.all(workers.map(ready));
  return () => (kill(), Promise.all(workers.map((worker) => once(worker, "exit"))));
}

export const startMillrace = (url, count = 2, flags = [], file = FLOWS) =>
  startWorkers(count, [CLI, "worker", file, "--cluster", url, ...flags]);

export const startBullmq = (url, kind) => startWorkers(2, [path("./bullmq-worker.js"), url, kind]);

async function repeatedly(times, sumOnce) {
  let sum = 0;
  for (let turn = 0; turn < times; turn++) sum += await sumOnce();
  return sum;
}

/** Each run finds its workers and clears up after itself, and that is timed. */
export const withMillrace =
  (kind, input, { workers, flags, times = 1, hasJournal = false } = {}) =>
  async ({ url, dir }) => {
    const { run } = await import("millrace");
    const flows = await import(FLOWS);
    const options = { cluster: url, ...(hasJournal && { journal: join(dir, "run.db"), fresh: true }) };
    return {
      close: await startMillrace(url, workers, flags),
      before: () => process.cpuUsage(),
      run: async (before) => ({
        sum: await repeatedly(times, () => run(flows[kind], input, options)),
        cpu: process.cpuUsage(before),
      }),
      result: ({ sum }) => sum,
      metrics: ({ cpu }) => ({ coordinatorCpuMs: (cpu.user + cpu.system) / 1000 }),
    };
  };

/** Its queue and connections are made beforehand. */
export const withBullmq =
  (kind, { count }, { times = 1 } = {}) =>
  async ({ url }) => {
    const { connect } = await import("./bullmq-client.js");
    const [stopWorkers, client] = await Promise.all([startBullmq(url, kind), connect(url, kind)]);
    return {
      run: () => repeatedly(times, () => client.sumOf(count)),
      close: () => Promise.all([stopWorkers(), client.close()]),
    };
  };
