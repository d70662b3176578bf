// Copied beside a link to the package that is measured, so it imports nothing else.
import { flow } from "millrace";
import { readCsv, writeCsv } from "millrace/files";

export { run } from "millrace";

function addTax(row) {
  row.tax = Math.floor(Number(row.cents) / 5);
  return row;
}

const offloadOn = (place) => (process.env.BENCH_OFFLOAD === place ? { offload: true } : {});

export default flow("convert").mapJoin(
  ({ from }) => readCsv(from),
  flow("row").step("tax", addTax, offloadOn("step")),
  {
    ...offloadOn("join"),
    into: writeCsv(process.env.BENCH_TARGET),
  },
);
