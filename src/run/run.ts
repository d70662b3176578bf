import type { RunStats } from "../engine/watch/stats.js";
import { leavesOf } from "../errors/combine.js";
import type { FlowError } from "../errors/flow-error.js";
import { compile } from "../flow/compile.js";
import type { Runnable } from "../flow/node.js";
import { NO_OPTIONS, type RunOptions } from "./options.js";
import { SingleRun } from "./single-run.js";

/** The input can be left out if the flow needs none. */
type RunArguments<In> = undefined extends In ? [input?: In, options?: RunOptions] : [input: In, options?: RunOptions];

/** A run that has been started. */
export interface Handle<Out> {
  /** The flow's result. It neither waits for nor fails with the dispatched flows that the run owns. */
  readonly result: Promise<Out>;
  /** The same result, once every flow has ended and everything is closed. Rejects if any flow failed. */
  readonly done: Promise<Out>;
  /** Stops the run: signals abort, and both promises reject with `CANCELLED` unless they have settled. */
  cancel(reason?: unknown): void;
  /** Counts for each node, what flows wait for, and the bottleneck. The cost follows the flows in flight. */
  stats(): RunStats;
}

/** Runs a flow, and gives its result once the flows that it dispatched have ended too. Rejects with a `FlowError`. */
export function run<In, Out>(flow: Runnable<In, Out>, ...rest: RunArguments<NoInfer<In>>): Promise<Out>;
export function run(flow: unknown, input?: unknown, options = NO_OPTIONS): Promise<unknown> {
  try {
    return new SingleRun({ program: compile(flow), input }, options, false).run();
  } catch (error) {
    return Promise.reject(error as FlowError);
  }
}

/** Starts a flow, and gives a handle to wait for it, watch it or cancel it. Throws if it is given no flow, or a wrong option. */
export function start<In, Out>(flow: Runnable<In, Out>, ...rest: RunArguments<NoInfer<In>>): Handle<Out>;
export function start(flow: unknown, input?: unknown, options = NO_OPTIONS): Handle<unknown> {
  const running = new SingleRun({ program: compile(flow), input }, options, true);
  const asked = { result: false, done: false };
  const done = running.run();
  const result = new Promise((resolve, reject) => {
    running.onEarlyResult = (outcome) => (outcome.error ? reject(outcome.error) : resolve(outcome.value));
    done.then(resolve, reject);
  });
  // A failure is never an unhandled rejection, but one that nobody has asked for is logged.
  void Promise.allSettled([result, done]).then(([first, last]) => {
    if (last.status === "fulfilled" || asked.done) return;
    const told = asked.result && first.status === "rejected" ? leavesOf(first.reason as FlowError) : [];
    for (const error of leavesOf(last.reason as FlowError))
      if (!told.includes(error)) running.execution.reportLate(error);
  });
  return {
    get result() {
      asked.result = true;
      return result;
    },
    get done() {
      asked.done = true;
      return done;
    },
    cancel: (reason) => running.cancel(reason),
    stats: () => running.stats(),
  };
}
