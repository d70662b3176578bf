import { sized } from "./support/size.js";
import { totalOf } from "./cluster/items.js";
import { onRedis, withBullmq, withMillrace } from "./cluster/sides.js";

const SMALL = { count: sized(200_000) };
const WAITING = { count: sized(3200), waitMs: 200 };
const CAPACITY = ["--concurrency", "16", "--threads", "1"];

export default [
  {
    ...onRedis,
    name: "cluster-small",
    title: "200,000 small items through two workers and Redis on loopback",
    per: { count: SMALL.count, unit: "item" },
    expected: () => totalOf(SMALL.count),
    targets: [{ better: 20 }],
    sides: { millrace: withMillrace("small", SMALL), "bullmq, a job an item": withBullmq("small", SMALL) },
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
      millrace: withMillrace("waiting", WAITING, { workers: 8, flags: CAPACITY }),
      "baseline one worker": withMillrace("waiting", WAITING, { workers: 1, flags: CAPACITY }),
    },
  },
];
