import { flow, node, run, type StepOptions } from "millrace";
import { same, sleep, withAllTimers } from "./support.js";

export const each = (child: any, options?: object) => flow<any[]>("each").mapJoin(same, child, options);
export const finish = (child: any, input?: unknown) => withAllTimers(run<any, any>(child, input));

/** A node that takes `ms`, and the times at which its calls began. */
export function timed(options: StepOptions<any, any>, ms = 0, then: (value: any, attempt: number) => unknown = same) {
  const starts: number[] = [];
  const values: unknown[] = [];
  const step = node(
    "timed",
    async (value: any, { attempt }) => {
      starts.push(Date.now());
      values.push(value);
      if (ms > 0) await sleep(ms);
      return then(value, attempt);
    },
    options,
  );
  return { step, starts, values };
}
