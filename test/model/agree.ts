import { FlowError } from "millrace";
import { expect } from "vitest";
import { build } from "./build.js";
import { interpret, library } from "./model.js";
import type { Spec } from "./specs.js";
import { valueOf } from "./values.js";

interface Outcome {
  result?: unknown;
  causes?: string[];
  nothing?: boolean;
}

export interface Prediction {
  root: Outcome;
  dispatched: Outcome[];
  racy: boolean;
}

/** What the model says of a run of `build(spec)` on `valueOf(seed)`. */
export function predict(spec: Spec, seed: number): Promise<Prediction> {
  return interpret(build(spec, { library, delays: false }), valueOf(seed));
}

const leavesOf = (error: FlowError): FlowError[] => error.errors?.flatMap(leavesOf) ?? [error];

/** Generated steps throw their own name. */
function causeOf({ code, cause, node }: FlowError): string {
  if (code === "NO_RESULT") return code;
  return code === "TIMEOUT" ? node!.split("/").at(-1)! : (cause as Error).message;
}

/** Checks how `run` or `handle.done` settled: the result, or at least one allowed cause for each flow that must fail. */
export function expectAgreement(settled: PromiseSettledResult<unknown>, { root, dispatched, racy }: Prediction) {
  const errors = settled.status === "rejected" ? leavesOf(settled.reason) : [];
  for (const error of errors) {
    if (!(error instanceof FlowError) || !["STEP_FAILED", "TIMEOUT", "NO_RESULT"].includes(error.code)) throw error;
  }
  if (racy) return;
  const failed = [root, ...dispatched].map(({ causes }) => causes).filter((causes) => causes !== undefined);
  const reported = errors.map(causeOf);
  if (root.nothing) failed.push(["NO_RESULT"]);
  expect(
    reported.filter((cause) => !failed.flat().includes(cause)),
    "failures that cannot happen",
  ).toEqual([]);
  expect(
    failed.filter((causes) => !causes.some((cause) => reported.includes(cause))),
    "lost failures",
  ).toEqual([]);
  expect(reported.length).toBeGreaterThanOrEqual(failed.length);
  if (settled.status === "fulfilled") expect(settled.value).toEqual(root.result);
}
