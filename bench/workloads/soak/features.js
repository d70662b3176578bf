import { isMainThread } from "node:worker_threads";
import { readCsv } from "../../../dist/files.js";
import { count, distinct, flow, reduce } from "../../../dist/index.js";

export const isBad = (id) => id % 97 === 1;

const add = (a, b) => a + b;
const sum = () => reduce(() => 0, add, add);

function triple(id) {
  if (isBad(id)) throw new RangeError(`item ${id} is bad`);
  return id * 3;
}

function mayDie(rate) {
  if (!isMainThread && Math.random() < rate) process.exit(1);
}

/** Each id comes twice. A `ticket` is drawn at each real call, so two runs agree on their sum only if the second made none. */
export const cached = flow("cached").mapJoin(
  ({ first, size }) => Array.from({ length: 2 * size }, (_, n) => first + ((n * 7) % size)),
  flow("id")
    .step(distinct("once", (id) => id))
    .step("draw", async (id) => ({ value: triple(id), ticket: Math.floor(Math.random() * 1e6) }), { cache: true }),
  {
    into: reduce(
      () => ({ values: 0, tickets: 0 }),
      ({ values, tickets }, { value, ticket }) => ({ values: values + value, tickets: tickets + ticket }),
    ),
    onError: count(),
  },
);

export const whole = flow("whole").mapJoin(
  ({ file }) => readCsv(file),
  flow("row").step("triple", ({ id, deathRate }) => (mayDie(Number(deathRate)), triple(Number(id))), { pure: true }),
  { offload: true, into: sum(), onError: count() },
);

/** Its total depends on `params()`, so it shows whether runs that share threads are kept apart. */
export const scaled = flow("scaled").mapJoin(
  ({ size }) => Array.from({ length: size }, (_, n) => n),
  flow("number").step("scale", (n, context) => (mayDie(context.params().deathRate), n * context.params().factor), {
    offload: true,
  }),
  { into: sum() },
);

export const order = flow("order")
  .step("price", ({ id }) => triple(id), { as: "price" })
  .sleep("pause", 5)
  .waitFor("approval", { timeoutMs: 3_600_000, as: "tip" })
  .sleep("cool off", 5)
  .step("total", ({ price, tip }) => price + tip);
