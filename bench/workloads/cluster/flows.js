import { setTimeout as sleep } from "node:timers/promises";
import { flow, reduce } from "millrace";
import * as data from "./items.js";

/** Offloads one step for each item, and adds up a number from each result. */
const summing = (name, source, step, numberOf = (result) => result) =>
  flow(name).mapJoin(source, flow("item").step("work", step, { offload: true }), {
    into: reduce(
      () => 0,
      (sum, result) => sum + numberOf(result),
    ),
  });

const slowPrice = async (item, context) => (await sleep(context.params().waitMs), data.price(item));

export const small = summing("small", data.items, data.price);
export const waiting = summing("waiting", data.items, slowPrice);
export const buffers = summing("buffers", data.buffers, data.brighten, (bytes) => bytes.at(-1));
export const rows = summing("rows", data.rows, data.amend, (row) => row.column3);
export const priced = flow("priced").step("work", data.price, { offload: true });
export default small;
