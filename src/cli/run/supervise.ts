import { waitsAt } from "../../engine/watch/reasons.js";
import type { NodeStats, RunStats } from "../../engine/watch/stats.js";
import { combine, leavesOf } from "../../errors/combine.js";
import { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";
import type { SingleRun } from "../../run/single-run.js";
import { plural } from "../../support/text.js";
import { onInterrupt } from "../exit.js";

/** How a run ended. `error` is what has yet to be reported. */
export type Ending =
  | { readonly state: "done"; readonly result: unknown }
  | { readonly state: "failed" | "interrupted"; readonly error: FlowError | undefined };

export interface SupervisorHooks {
  /** The run is being cancelled for a signal. */
  onInterrupt(): void;
  /** The process is about to exit with the run unfinished, as at a second signal. */
  onAbandon(): void;
  /** The run is being stopped for this, which no flow could report. */
  onFault(error: FlowError): void;
}

/** Waits for a run, and stops it cleanly where the process would otherwise just end: a signal, a stray error, a stall. */
export function supervise(run: SingleRun, done: Promise<unknown>, hooks: SupervisorHooks): Promise<Ending> {
  return new Promise((resolve) => {
    let stopped: "failed" | "interrupted" | undefined;
    let faults: readonly FlowError[] = [];
    const fail = (fault: FlowError): void => {
      stopped = "failed";
      faults = leavesOf(fault);
      hooks.onFault(fault);
      for (const each of faults) run.execution.reportFailure(each, undefined, false);
      for (const each of faults) run.abort(each);
    };
    const onStray = (cause: unknown): void => {
      // One is enough: a timer that throws may do so until the process ends.
      if (stopped !== undefined) return;
      fail(new FlowError("STEP_FAILED", `Nothing awaited or caught this: ${messageOf(cause)}`, { cause }));
    };
    const onDrained = (): void => {
      if (stopped !== undefined) return end({ state: stopped, error: undefined });
      fail(stallOf(run.stats()));
      // Node emits `beforeExit` again only if the loop has had something to do.
      setImmediate(() => {});
    };
    const onExit = (): void => hooks.onAbandon();
    const release = onInterrupt(() => {
      hooks.onInterrupt();
      stopped ??= "interrupted";
      run.cancel();
    });
    const end = (ending: Ending): void => {
      release();
      process.off("beforeExit", onDrained).off("exit", onExit);
      // Flows that outlive their grace period must not bury the report.
      if (ending.state === "done") process.off("uncaughtException", onStray);
      else stopped ??= ending.state;
      resolve(ending);
    };
    process.on("uncaughtException", onStray).on("beforeExit", onDrained).on("exit", onExit);
    done.then(
      (result) => end(stopped === "failed" ? { state: stopped, error: undefined } : { state: "done", result }),
      (error: FlowError) => {
        const failures = leavesOf(error).filter(
          (each) => stopped === undefined || (each.code !== "CANCELLED" && !faults.includes(each)),
        );
        end({ state: stopped ?? "failed", error: failures.length > 0 ? combine(failures) : undefined });
      },
    );
  });
}

/** Nothing is left that could wake the run, so whatever it is waiting for will never come. */
function stallOf({ nodes }: RunStats): FlowError {
  const steps = nodes.filter(({ kind, running }) => kind === "step" && running > 0);
  const suspects = steps.length > 0 ? steps : nodes.filter(({ running, waiting }) => running + waiting > 0).slice(-1);
  if (suspects.length > 0) {
    return combine(suspects.map((node) => new FlowError("STUCK", `stuck: ${stallAt(node)}`, { node: node.node })));
  }
  return new FlowError("STUCK", "stuck: the input's schema, a resource's close or an observer never settles");
}

function stallAt(node: NodeStats): string {
  if (node.kind === "step" && node.running > 0) {
    return `its function returned a promise that nothing is left to settle (${plural(node.running, "flow")})`;
  }
  return node.waiting > 0 ? `flows wait, ${waitsAt(node)}` : "its items or its collector never settle";
}
