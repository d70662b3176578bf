import { FlowError } from "../../errors/flow-error.js";

export const ADVICE =
  "Give its cache a `version`, which you change when its results should, or a `key` that covers this";

/** Refuses a step whose version cannot be known. */
export function cannotTell(address: string, reason: string, advice = ADVICE): FlowError {
  const message = `cannot tell when its cached results are out of date, since ${reason}. ${advice}`;
  return new FlowError("INVALID_FLOW", message, { node: address });
}
