import { inspect } from "node:util";
import type { FailureRow } from "../durable/store.js";
import type { FailureReport } from "./observer.js";

const MAX_TEXT = 4000;

/** A failure as bounded text, which stays true however the flow goes on to change its input. */
export function describeFailure({ error, input, handled }: FailureReport): FailureRow {
  const { node = "", code, message, attempts, cause } = error;
  return {
    node,
    code,
    message: message.slice(0, MAX_TEXT),
    attempts,
    input: inspect(input, { depth: 4, maxArrayLength: 50, maxStringLength: 1000 }).slice(0, MAX_TEXT),
    stack: cause instanceof Error ? (cause.stack ?? "").slice(0, MAX_TEXT) : "",
    handled,
  };
}
