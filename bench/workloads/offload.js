import { availableParallelism } from "node:os";
import task, { inputs } from "./offload/task.js";

const THREADS = availableParallelism();

/** How many rounds of the task take a microsecond on this machine. */
function roundsPerMicrosecond() {
  const rounds = 5e6;
  const times = Array.from({ length: 7 }, (_, seed) => {
    const start = performance.now();
    task({ seed, rounds });
    return performance.now() - start;
  });
  return rounds / (Math.min(...times) * 1000);
}

function inOneThread(count, rounds) {
  let sum = 0;
  for (const input of inputs(count, rounds)) sum += task(input);
  return sum;
}

const withTinypool =
  (count, concurrentTasksPerWorker) =>
  async ({ rounds }) => {
    const { default: Tinypool } = await import("tinypool");
    const filename = new URL("./offload/task.js", import.meta.url).href;
    const pool = new Tinypool({ filename, minThreads: THREADS, maxThreads: THREADS, concurrentTasksPerWorker });
    return {
      async run() {
        const pending = inputs(count, rounds);
        let sum = 0;
        const feed = async () => {
          for (const input of pending) {
            const result = await pool.run(input);
            sum += result;
          }
        };
        await Promise.all(Array.from({ length: THREADS * Math.max(concurrentTasksPerWorker, 32) }, feed));
        return sum;
      },
      close: () => pool.destroy(),
    };
  };

const offloaded = (label, microseconds, count, target) => ({
  name: `offload-${label.replace(" ", "").replace("µ", "u")}`,
  title: `${count.toLocaleString("en")} tasks of ${label} on ${THREADS} threads`,
  per: { count, unit: "task" },
  setUp: () => ({ rounds: Math.round(microseconds * roundsPerMicrosecond()) }),
  skip: () => (THREADS < 2 ? "needs two cores" : undefined),
  expected: ({ rounds }) => inOneThread(count, rounds),
  targets: [target],
  sides: {
    // Each run starts and ends its own threads, and that is timed. Tinypool's are started once, beforehand.
    async millrace({ rounds }) {
      const { run } = await import("millrace");
      const module = new URL("./offload/flow.js", import.meta.url);
      const { default: tasks } = await import(module);
      return () => run(tasks, { count, rounds }, { module });
    },

    // Many tasks a worker spares small ones a round trip each. For large ones it only unbalances the end.
    tinypool: withTinypool(count, microseconds < 100 ? 256 : 4),
    ...(microseconds < 100 && { "baseline tinypool, default options": withTinypool(count, 1) }),

    "baseline one thread":
      ({ rounds }) =>
      () =>
        inOneThread(count, rounds),
  },
});

const beatsOneThread = { better: 1.8, against: "baseline one thread" };

export default [
  offloaded("1 µs", 1, 1_000_000, { better: 10 }),
  offloaded("20 µs", 20, 200_000, { better: 2 }),
  offloaded("200 µs", 200, 30_000, beatsOneThread),
  offloaded("5 ms", 5000, 1200, beatsOneThread),
];
