import { availableParallelism } from "node:os";
import { sized } from "./support/size.js";
import { inputs, roundsPerMicrosecond, SHAPES } from "./offload/task.js";

const THREADS = availableParallelism();

function inOneThread(shape, count, rounds) {
  const { task, score } = SHAPES[shape];
  let sum = 0;
  for (const input of inputs(shape, count, rounds)) sum += score(task(input));
  return sum;
}

const withTinypool =
  (shape, count, concurrentTasksPerWorker) =>
  async ({ rounds }) => {
    const { default: Tinypool } = await import("tinypool");
    const filename = new URL("./offload/task.js", import.meta.url).href;
    const pool = new Tinypool({
      filename,
      name: shape,
      minThreads: THREADS,
      maxThreads: THREADS,
      concurrentTasksPerWorker,
    });
    return {
      async run() {
        const pending = inputs(shape, count, rounds);
        const { score } = SHAPES[shape];
        let sum = 0;
        const feed = async () => {
          for (const input of pending) {
            const result = await pool.run(input);
            sum += score(result);
          }
        };
        await Promise.all(Array.from({ length: THREADS * Math.max(concurrentTasksPerWorker, 32) }, feed));
        return sum;
      },
      close: () => pool.destroy(),
    };
  };

const groupOf = (label) => `offload-${label.replace(" ", "").replace("µ", "u")}`;

const offloaded = (label, microseconds, count, target, shape = "numbers") => ({
  name: `${groupOf(label)}-${shape}`,
  group: groupOf(label),
  title: `${count.toLocaleString("en")} tasks of ${label} on ${THREADS} threads, ${shape}`,
  per: { count, unit: "task" },
  setUp: () => ({ rounds: Math.round(microseconds * roundsPerMicrosecond()) }),
  skip: () => (THREADS < 2 ? "needs two cores" : undefined),
  expected: ({ rounds }) => inOneThread(shape, count, rounds),
  targets: [target],
  sides: {
    // Each run starts and ends its own threads, and that is timed. Tinypool's are started once, beforehand.
    async millrace({ rounds }) {
      const { run } = await import("millrace");
      const module = new URL("./offload/flow.js", import.meta.url);
      const { [shape]: tasks } = await import(module);
      return () => run(tasks, { count, rounds }, { module });
    },

    // Many tasks a worker spares small ones a round trip each. For large ones it only unbalances the end.
    tinypool: withTinypool(shape, count, microseconds < 100 ? 256 : 4),
    ...(microseconds < 100 && { "baseline tinypool, default options": withTinypool(shape, count, 1) }),

    "baseline one thread":
      ({ rounds }) =>
      () =>
        inOneThread(shape, count, rounds),
  },
});

const beatsOneThread = { better: 1.8, against: "baseline one thread" };

export default [
  ...Object.keys(SHAPES).flatMap((shape) => [
    offloaded("1 µs", 1, sized(1_000_000), { better: 10 }, shape),
    offloaded("3 µs", 3, sized(500_000), { better: 5 }, shape),
    offloaded("20 µs", 20, sized(200_000), { better: 1.8 }, shape),
  ]),
  offloaded("200 µs", 200, sized(30_000), beatsOneThread),
  offloaded("5 ms", 5000, sized(1200), beatsOneThread),
];
