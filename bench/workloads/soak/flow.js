import { setTimeout as sleep } from "node:timers/promises";
import { isMainThread } from "node:worker_threads";
import { batched, count, flow, limiter, node, reduce, stateful } from "../../../dist/index.js";

// Each item's fate follows from its id, so the totals can be worked out without running anything.
export const isFiltered = (id) => id % 11 === 0;
export const fails = (id) => id % 97 === 1 || id % 499 === 2;
export const valueOf = (id) => (id % 1000) * 3 + 6;

const perKey = limiter({ concurrency: 4, key: ({ id }) => id % 5000 });

function crunch(item) {
  if (!isMainThread && Math.random() < item.deathRate) process.exit(1);
  if (item.id % 97 === 1) throw new RangeError(`item ${item.id} is bad`);
  return { id: item.id, value: item.id % 1000, bytes: Buffer.alloc(200) };
}

async function flaky(item, { attempt, signal }) {
  if (attempt === 1 && item.id % 53 === 3) throw new Error("try again");
  if (attempt === 1 && item.id % 1009 === 4) await sleep(60_000, undefined, { signal });
  return item;
}

const store = batched("store", async (items) => items.map((item) => (item.id % 499 === 2 ? new Error("no") : item)));
const tally = stateful(
  "tally",
  () => ({ seen: 0 }),
  (state, item) => (state.seen++, item),
  { key: ({ id }) => id % 64 },
);

const item = flow("item")
  .filter("wanted", ({ id }) => !isFiltered(id))
  .step("crunch", crunch, { offload: true })
  .step("flaky", flaky, { limit: perKey, timeoutMs: 500, retry: { attempts: 10, delayMs: 1 } })
  .step(store)
  .step(tally)
  .dispatch(node("audit", async () => {}))
  .forkJoin({
    tripled: node("triple", ({ value }) => value * 3),
    parts: (parts) => parts.collect(() => [1, 2, 3], sum()),
  })
  .step("add", ({ tripled, parts }) => tripled + parts);

function sum() {
  return reduce(
    () => 0,
    (total, value) => total + value,
  );
}

function* items({ first, size, deathRate }) {
  for (let id = first; id < first + size; id++) yield { id, deathRate };
}

export default flow("soak").mapJoin(items, item, { into: sum(), onError: count() });
