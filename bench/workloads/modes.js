// Each arrow, option and collector on threads, with a journal, on a cluster and through the command line. The peer
// only passes each item through one step, which is the least that any of these jobs does.
import { randomUUID } from "node:crypto";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { sized } from "./support/size.js";
import { CLI, onRedis, startMillrace, withBullmq } from "./cluster/sides.js";
import { startRedis } from "./durable/servers.js";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const FLOWS = path("./modes/flows.js");
// Listed here because every side imports this file, and a peer's process must not load Millrace.
const JOBS = [
  ...["step", "unordered", "filter", "as", "call", "branch", "loop", "recover", "forkJoin", "nested mapJoin"],
  ...["graphJoin", "gather", "onError", "retry", "timeoutMs", "concurrency", "rate", "keyed limiter", "stateful"],
  ...["batched", "resource", "context.id", "toArray", "groupBy"],
];
const sumBelow = (count) => (count * (count - 1)) / 2;

/** A case with a side for each job. `sideFor` gets the flow's input. */
function inMode(name, title, { jobs = JOBS, count, sideFor, peer, ...rest }) {
  return {
    name: `mode-${name}`,
    title: `${title}, ${count.toLocaleString("en")} items`,
    per: { count, unit: "item" },
    runs: 3,
    check(result, _context, side) {
      if (Number(result) !== sumBelow(count)) throw new Error(`${side} gave ${result}`);
    },
    targets: jobs.map((job) => ({ side: `millrace ${job}`, better: 1 })),
    sides: { ...Object.fromEntries(jobs.map((job) => [`millrace ${job}`, sideFor({ job, count })])), ...peer },
    ...rest,
  };
}

const running = (optionsFor, setUp) => (input) => async (context) => {
  const [{ run }, { default: all }] = [await import("millrace"), await import(FLOWS)];
  return { close: await setUp?.(context), run: () => run(all, input, optionsFor(context)) };
};

const onThreads = running(() => ({ module: FLOWS, keepThreads: true }));
const journalled = running(({ dir }) => ({ threads: 0, journal: join(dir, `${randomUUID()}.db`) }));
const onCluster = running(
  ({ url }) => ({ cluster: url }),
  ({ url }) => startMillrace(url, 2, [], FLOWS),
);

const tinypool = (count, concurrency) => ({
  async tinypool() {
    const { openPool } = await import("./modes/tinypool.js");
    const pool = openPool();
    return { run: () => pool.sum(count, concurrency), close: pool.close };
  },
});

const bullmq = (count, concurrency) => ({
  async bullmq({ port }) {
    const { Queue, Worker } = await import("bullmq");
    const connection = { host: "127.0.0.1", port, maxRetriesPerRequest: null };
    const queue = new Queue(randomUUID(), { connection });
    let add;
    const worker = new Worker(queue.name, async ({ data }) => (add(data.n), data.n), {
      connection,
      concurrency,
      removeOnComplete: { count: 0 },
    });
    const run = () =>
      new Promise((resolve, reject) => {
        let [sum, left] = [0, count];
        add = (n) => ((sum += n), --left === 0 && resolve(sum));
        queue.addBulk(Array.from({ length: count }, (_, n) => ({ name: "same", data: { n } }))).catch(reject);
      });
    return { run, close: () => Promise.all([worker.close(), queue.close()]) };
  },
});
const durableRedis = { skip: onRedis.skip, setUp: async (context) => ({ port: await startRedis(context) }) };

const WIDE = 256 * availableParallelism();

export default [
  inMode("threads", "on threads that both sides keep", {
    count: sized(50_000),
    sideFor: onThreads,
    peer: tinypool(sized(50_000), WIDE),
  }),
  inMode("journal", "with a journal", {
    ...durableRedis,
    count: sized(10_000),
    sideFor: journalled,
    peer: bullmq(sized(10_000), 64),
  }),
  inMode("cluster", "through two cluster workers", {
    ...onRedis,
    count: sized(10_000),
    sideFor: onCluster,
    peer: { bullmq: withBullmq("numbers", { count: sized(10_000) }) },
  }),
  inMode("cli", "millrace run on threads, from spawn to exit", {
    count: sized(50_000),
    sideFor: (input) => ({ command: () => [CLI, "run", FLOWS, "--quiet", "--input", JSON.stringify(input)] }),
    peer: { tinypool: { command: () => [path("./modes/tinypool-command.js"), String(sized(50_000)), String(WIDE)] } },
  }),
  ...Object.entries({ "one at a time": 1, "eight at a time": 8 }).flatMap(([job, width]) => [
    inMode(`narrow-threads-${width}`, "on threads", {
      jobs: [job],
      count: sized(5000),
      sideFor: onThreads,
      peer: tinypool(sized(5000), width),
    }),
    inMode(`narrow-journal-${width}`, "with a journal", {
      ...durableRedis,
      jobs: [job],
      count: sized(2000),
      sideFor: journalled,
      peer: bullmq(sized(2000), width),
    }),
  ]),
];
