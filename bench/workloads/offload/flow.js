import { flow, reduce } from "millrace";
import task, { inputs } from "./task.js";

const add = (sum, value) => sum + value;

export default flow("tasks").mapJoin(
  ({ count, rounds }) => inputs(count, rounds),
  flow("task").step("compute", task, { offload: true }),
  { into: reduce(() => 0, add) },
);
