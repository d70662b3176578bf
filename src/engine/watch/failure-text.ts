import { inspect } from "node:util";
import { isA } from "../../errors/message.js";
import type { FailureReport } from "./observer.js";

/** A failure as text, for people to read. */
export interface FailureText {
  readonly node: string;
  readonly code: string;
  readonly message: string;
  readonly attempts: number;
  readonly input: string;
  readonly stack: string;
  /** One that was not handled is tried again on resume, so a journal forgets it then. */
  readonly handled: boolean;
}

const MAX_TEXT = 4000;

/** A failure as bounded text, which stays true however the flow goes on to change its input. */
export function describeFailure({ error, input, handled }: FailureReport): FailureText {
  const { node = "", code, message, attempts, cause } = error;
  return {
    node,
    code,
    message: message.slice(0, MAX_TEXT),
    attempts,
    input: inspect(input, { depth: 4, maxArrayLength: 50, maxStringLength: 1000 }).slice(0, MAX_TEXT),
    stack: isA(cause, Error) ? (cause.stack ?? "").slice(0, MAX_TEXT) : "",
    handled,
  };
}
