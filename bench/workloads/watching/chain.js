import { flow, reduce } from "millrace";

const load = async (id) => ({ id, score: id % 101 });
const weigh = async (record) => ((record.score *= 3), record);
const adjust = async (record) => ((record.score += record.id & 7), record);
const cap = async (record) => ((record.score = Math.min(record.score, 250)), record);
const extract = async (record) => record.score;

const score = [load, weigh, adjust, cap, extract].reduce((chain, step) => chain.step(step.name, step), flow("score"));
const sum = reduce(
  () => 0,
  (total, value) => total + value,
);

/** The async chain, which times itself, so that a process's start does not dilute the cost of watching it. */
export default flow("total")
  .step("items", ({ items }) => ({
    ids: Array.from({ length: Number(items) }, (_, id) => id),
    startMs: performance.now(),
  }))
  .mapJoin(({ ids }) => ids, score, { concurrency: 64, into: sum, as: "sum", share: true })
  .step("time", ({ sum, startMs }) => `sum ${sum} in ${performance.now() - startMs} ms`);
