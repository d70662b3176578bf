import { flow, groupBy, reduce } from "millrace";
import { readCsv, writeCsv } from "millrace/files";
import { addTax, isLarge } from "./orders.js";

const read = ({ from }) => readCsv(from);

const sumOfCents = () =>
  reduce(
    () => 0,
    (sum, row) => sum + Number(row.cents),
    (a, b) => a + b,
  );

// A collector is made when the flow is, so the target is named by the environment, which workers share.
const transform = (name, offload) =>
  flow(name).mapJoin(read, flow("row").step("tax", addTax), { offload, into: writeCsv(process.env.BENCH_TARGET) });

const sum = (name, offload) =>
  flow(name).mapJoin(read, flow("row").filter("large", isLarge), {
    offload,
    into: groupBy((row) => row.region, sumOfCents),
  });

export const transformInPlace = transform("transform", undefined);
export const transformOffloaded = transform("transform offloaded", true);
export const sumInPlace = sum("sum", undefined);
export const sumOffloaded = sum("sum offloaded", true);
