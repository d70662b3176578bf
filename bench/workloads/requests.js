// A server's load: each request is a run of its own, with one offloaded step.
import { availableParallelism } from "node:os";
import { sized } from "./support/size.js";
import { respond, roundsPerMicrosecond } from "./offload/task.js";

const [COUNT, AT_ONCE] = [96, 32];
const THREADS = availableParallelism();

/** How many milliseconds each request computes, and how many bytes it sends each way. */
const SHAPES = {
  even: { title: "20 ms each", ms: () => 20 },
  uneven: { title: "from 2 to 150 ms", ms: (n) => (n % 11 === 3 ? 150 : 2 + ((n * 7) % 13)) },
  uploads: { title: "5 ms and 256 KB each way", ms: () => 5, bytes: 256 * 1024 },
};

async function serve({ ms, bytes }, { roundsPerMs }, handle) {
  let [next, sum] = [0, 0];
  async function client() {
    while (next < COUNT) {
      const seed = next++;
      const upload = bytes && new Uint8Array(bytes).fill(seed);
      const { score, download } = await handle({ seed, rounds: ms(seed) * roundsPerMs, upload });
      sum += score + (download?.at(-1) ?? 0);
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, client));
  return sum;
}

const withMillrace = (shape, keepThreads) => async (context) => {
  const module = new URL("./offload/flow.js", import.meta.url);
  const [{ run }, { request }] = [await import("millrace"), await import(module)];
  return () => serve(shape, context, (input) => run(request, input, { module, keepThreads }));
};

const withTinypool = (shape, concurrentTasksPerWorker) => async (context) => {
  const { default: Tinypool } = await import("tinypool");
  const filename = new URL("./offload/task.js", import.meta.url).href;
  const size = { minThreads: THREADS, maxThreads: THREADS };
  const pool = new Tinypool({ filename, name: "respond", ...size, concurrentTasksPerWorker });
  return { run: () => serve(shape, context, (input) => pool.run(input)), close: () => pool.destroy() };
};

export default Object.entries(SHAPES).map(([name, shape]) => ({
  name: `requests-${name}`,
  group: "requests",
  title: `${COUNT} requests, ${AT_ONCE} at once, ${shape.title}`,
  per: { count: COUNT, unit: "request" },
  setUp: () => ({ roundsPerMs: sized(Math.round(1000 * roundsPerMicrosecond())) }),
  expected: (context) => serve(shape, context, respond),
  targets: [{ better: 1 }],
  sides: {
    // Both keep their threads.
    millrace: withMillrace(shape, true),
    "millrace, starting its threads": withMillrace(shape, false),
    tinypool: withTinypool(shape, 1),
    "tinypool, two tasks a worker": withTinypool(shape, 2),
  },
}));
