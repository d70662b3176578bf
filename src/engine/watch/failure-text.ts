import { inspect } from "node:util";
import { causeChain, messageOf } from "../../errors/message.js";
import { orUndefined } from "../../support/or-undefined.js";
import { findDefinition, userFrames } from "../../support/source-location.js";
import { withoutSecrets } from "../../support/secrets.js";
import { clip } from "../../support/text.js";
import type { FailureReport } from "./observer.js";

/** A failure as text, for people to read. */
export interface FailureText {
  readonly node: string;
  readonly code: string;
  /** With the messages of its causes. */
  readonly message: string;
  readonly attempts: number;
  readonly input: string;
  readonly stack: string;
  /** One that was not handled is tried again on resume, so a journal forgets it then. */
  readonly handled: boolean;
}

const MAX = { text: 4000, cause: 500, frames: 1500 };
/** A secret that straddles a cut is known by its whole, so this much more is searched. */
const LONGEST_SECRET = 1024;

/** A failure as bounded text, which stays true however the flow goes on to change its input. */
export function describeFailure({ error, input, handled }: FailureReport): FailureText {
  const { node = "", code, message, attempts } = error;
  const causes = causeChain(error).slice(1);
  const untold = causes.map(messageOf).filter((text) => !message.includes(text));
  return {
    node,
    code,
    message: [safeText(message, MAX.text), ...untold.map((text) => safeText(text, MAX.cause))].join("\ncaused by: "),
    attempts,
    input: describeValue(input, MAX.text),
    stack: withDefinition(causes.map(stackOf).join("\ncaused by: "), node),
    handled,
  };
}

/** Any value as text of at most this length, with its secrets hidden. */
export function describeValue(value: unknown, length: number, breakLength = 80): string {
  try {
    return safeText(inspect(value, { depth: 4, maxArrayLength: 50, maxStringLength: length / 4, breakLength }), length);
  } catch {
    return "something that throws when it is looked at";
  }
}

/** Hides secrets, and marks a cut with `…`. */
export function safeText(text: string, length: number): string {
  const head = text.slice(0, length + LONGEST_SECRET);
  return clip(withoutSecrets(head) + (head === text ? "" : "…"), length);
}

/** A failure with none of the user's code in its stack, such as a timeout, gets the line that made its node. */
function withDefinition(stack: string, node: string): string {
  const place = findDefinition(node);
  return place && userFrames(stack).length === 0 ? `${stack}\n    at ${place.path}:${place.line}:1` : stack;
}

/** A stack starts with the message, so the two are cut apart, or a long message would leave no frames. */
function stackOf(error: Error): string {
  const text = orUndefined(() => String(error.stack ?? "")) ?? "";
  const at = text.search(/\n {4}at /);
  return at < 0
    ? safeText(text, MAX.cause)
    : safeText(text.slice(0, at), MAX.cause) + safeText(text.slice(at), MAX.frames);
}
