import { setTimeout as sleep } from "node:timers/promises";
import { flow, reduce } from "millrace";
import { items, price } from "./items.js";

const total = () =>
  reduce(
    () => 0,
    (sum, each) => sum + each,
  );

export const small = flow("small").mapJoin(items, flow("item").step("price", price, { offload: true }), {
  into: total(),
});

export const waiting = flow("waiting").mapJoin(
  items,
  flow("item").step("price", async (item, context) => (await sleep(context.params().waitMs), price(item)), {
    offload: true,
  }),
  { into: total() },
);
