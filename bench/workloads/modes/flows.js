// One small job for each arrow, option and collector. Each takes 0…count−1 through one offloaded step, and adds them up.
import { batched, flow, groupBy, limiter, node, reduce, resource, stateful, toArray } from "millrace";
import { Graph } from "millrace/graph";

const add = (sum, n) => sum + n;
const sum = () => reduce(() => 0, add);
const total = (numbers) => [...numbers].reduce(add, 0);
const identity = async (n) => n;
const same = (options) => node("same", identity, { offload: true, ...options });
const work = same();
const item = flow("item");
const connection = resource(
  "connection",
  () => ({}),
  () => {},
);

function* upTo({ count }) {
  for (let n = 0; n < count; n++) yield n;
}

const each = (child, options) => flow("job").mapJoin(upTo, child, { into: sum(), ...options });
const tens = ({ count }) => upTo({ count: count / 10 });
const tenOf = (n) => Array.from({ length: 10 }, (_, last) => 10 * n + last);

function refuseSome(n) {
  if (n % 10 === 0) throw new Error("refused");
  return n;
}

const page = flow("page")
  .step(work)
  .mapDispatch(
    (n, { params }) => [2 * n + 1, 2 * n + 2, n >> 1].filter((link) => link < params().count),
    () => page,
  );

const jobs = {
  step: each(work),
  unordered: each(work, { ordered: false }),
  filter: each(item.filter("not zero", (n) => n > 0, { offload: true })),
  as: each(
    item
      .step("box", (n) => ({ n }), { pure: true })
      .step("same", ({ n }) => n, { offload: true, as: "m" })
      .step("m", ({ m }) => m, { pure: true }),
  ),
  call: each(item.call(work)),
  branch: each(item.branch((n) => n % 2, { 0: work, 1: work })),
  loop: each(item.loop(work, { until: () => true })),
  recover: each(item.step("refuse", refuseSome, { offload: true }).recover("input", (_, n) => n)),
  forkJoin: each(item.forkJoin({ a: work, b: flow("b") }).step("a", ({ a }) => a, { pure: true })),
  "nested mapJoin": flow("job").mapJoin(tens, flow("ten").mapJoin(tenOf, work, { into: sum() }), { into: sum() }),
  graphJoin: flow("job")
    .graphJoin(
      (input) => Graph.from([...upTo(input)], { id: (n) => n, needs: (n) => (n > 0 ? [n >> 1] : []) }),
      item.step("id", ({ vertex }) => vertex.id, { pure: true }).step(work),
    )
    .step("sum", (results) => total(results.values())),
  gather: flow("job").gather(() => [0], page, { distinctBy: (n) => n, into: sum() }),
  onError: each(node("refuse", refuseSome, { offload: true }), { onError: toArray() }).step(
    "sum",
    ({ results, failures }) => results + total(failures.map(({ input }) => input)),
  ),
  retry: each(same({ retry: { attempts: 3 } })),
  timeoutMs: each(same({ timeoutMs: 60_000 })),
  concurrency: each(same({ concurrency: 200 })),
  rate: each(same({ limit: limiter({ rate: { count: 1e6, perMs: 1000 } }) })),
  "keyed limiter": each(same({ limit: limiter({ concurrency: 1, key: (n) => n }) })),
  stateful: each(
    item.step(work).step(
      stateful(
        "count",
        () => ({ seen: 0 }),
        (state, n) => (state.seen++, n),
        { key: (n) => n % 1000 },
      ),
    ),
  ),
  batched: each(batched("same", identity, { offload: true })),
  resource: each(node("use", async (n, { use }) => (await use(connection), n), { offload: true })),
  "context.id": each(node("id", (n, { id }) => (id ? n : 0), { offload: true })),
  toArray: each(work, { into: toArray() }).step("sum", total),
  groupBy: each(work, { into: groupBy((n) => n >> 2, sum) }).step("sum", (groups) => total(groups.values())),
};

/** Nothing to batch, and nobody to share a commit with: these measure the round trip. */
const narrowJobs = {
  "one at a time": each(work, { concurrency: 1 }),
  "eight at a time": each(work, { concurrency: 8 }),
};

/** All of them as one flow, so that workers and the command line find each in this file. */
export default flow("jobs").branch("job", { ...jobs, ...narrowJobs });
