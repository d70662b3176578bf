import { flow, reduce } from "millrace";
import { inputs, respond, SHAPES } from "./task.js";

const summing = (shape) => {
  const { task, score } = SHAPES[shape];
  return flow(shape).mapJoin(
    ({ count, rounds }) => inputs(shape, count, rounds),
    flow("task").step("compute", task, { offload: true }),
    {
      into: reduce(
        () => 0,
        (sum, result) => sum + score(result),
      ),
    },
  );
};

export const [numbers, text, rows] = Object.keys(SHAPES).map(summing);
export const request = flow("request").step("respond", respond, { offload: true });
