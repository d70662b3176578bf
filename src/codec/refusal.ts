import { messageOf } from "../errors/message.js";

/** Thrown inside the encoder. Its path grows as the stack unwinds, so a value that is accepted pays for no path. */
export class Refusal extends Error {
  path = "";

  constructor(
    readonly what: string,
    readonly advice: string,
  ) {
    super(what);
  }

  /** Records that `thrown` came from the member at `segment`. Anything but a refusal came from a getter or a proxy. */
  static at(segment: string, thrown: unknown): Refusal {
    const refusal =
      thrown instanceof Refusal
        ? thrown
        : new Refusal(`a value that threw "${messageOf(thrown)}" when it was read`, "Pass plain data instead.");
    refusal.path = segment + refusal.path;
    return refusal;
  }

  static of(value: unknown): Refusal {
    if (typeof value === "function") return new Refusal("a function", "Pass the data that it needs or returns.");
    if (typeof value === "symbol") return new Refusal("a symbol", "Use a string instead.");
    if (value instanceof Promise) return new Refusal("a promise", "Await it first.");
    if (value instanceof URL) return new Refusal("a URL", "Pass its href instead.");
    return new Refusal(
      `an instance of ${className(value as object)}`,
      "Pass plain data instead, and make such an object in the step that needs it, or with context.use().",
    );
  }
}

export function segmentFor(key: string): string {
  if (/^\d+$/.test(key)) return `[${key}]`;
  return /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

/** What stands in an error for a part that cannot travel. */
export function describeRefused(value: unknown): string {
  if (typeof value === "function") return `[Function ${value.name || "(anonymous)"}]`;
  if (value instanceof URL) return `[URL ${value.origin}${value.pathname}]`;
  return typeof value === "symbol" ? value.toString() : `[${className(value as object)}]`;
}

function className(value: object): string {
  const prototype = Object.getPrototypeOf(value) as { constructor?: { name?: string } } | null;
  const isNamed = prototype !== null && Object.hasOwn(prototype, "constructor");
  return (isNamed && prototype.constructor?.name) || "an unnamed class";
}
