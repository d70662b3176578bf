// Inputs of other shapes than the small items that the cluster was tuned on. Each goes through two workers.
import { items, totalOf } from "./cluster/items.js";
import { CLI, FLOWS, onRedis, path, startBullmq, startMillrace, withBullmq, withMillrace } from "./cluster/sides.js";

const triangle = (count) => (count * (count + 1)) / 2;

const shape = ({ name, title, kind = "small", count, expected, ...settings }) => ({
  ...onRedis,
  name: `cluster-shape-${name}`,
  title,
  per: settings.times ? { count: settings.times, unit: "run" } : { count, unit: "item" },
  expected: expected ?? (() => totalOf(count) * (settings.times ?? 1)),
  targets: [{ better: 1 }],
  sides: { millrace: withMillrace(kind, { count }, settings), bullmq: withBullmq(kind, { count }, settings) },
});

export default [
  shape({ name: "buffers", title: "1 MB out and back", kind: "buffers", count: 40, expected: triangle(40) }),
  shape({ name: "rows", title: "200 columns out and back", kind: "rows", count: 3000, expected: triangle(3000) }),
  shape({ name: "journal", title: "small items, which only Millrace syncs to disk", count: 10_000, hasJournal: true }),
  shape({ name: "short", title: "runs of 200 items, one after another", count: 200, times: 20 }),
  shape({ name: "single", title: "runs of one item, one after another", count: 1, times: 50 }),
  {
    ...onRedis,
    name: "cluster-shape-stream",
    title: "items one after another, through one stream",
    per: { count: 200, unit: "item" },
    expected: () => 200 * totalOf(1),
    targets: [{ better: 1 }],
    sides: {
      async millrace({ url }) {
        const [{ stream }, { priced }] = await Promise.all([import("millrace"), import(FLOWS)]);
        return {
          close: await startMillrace(url),
          async run() {
            let sum = 0;
            for await (const price of stream(priced, Array(200).fill(...items({ count: 1 })), {
              cluster: url,
              concurrency: 1,
            }))
              sum += price;
            return sum;
          },
        };
      },
      bullmq: withBullmq("small", { count: 1 }, { times: 200 }),
    },
  },
  {
    ...onRedis,
    name: "cluster-shape-command",
    title: "a command that sends 1,000 small items, from spawn to exit",
    async setUp(context) {
      const { url } = await onRedis.setUp(context);
      for (const stop of await Promise.all([startMillrace(url), startBullmq(url, "small")])) context.defer(stop);
      return { url };
    },
    expected: () => String(totalOf(1000)),
    targets: [{ better: 1 }],
    sides: {
      millrace: { command: ({ url }) => [CLI, "run", FLOWS, "count=1000", "--cluster", url] },
      bullmq: { command: ({ url }) => [path("./bullmq-command.js"), url, "1000"] },
    },
  },
];
