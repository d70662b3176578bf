import { inspect } from "node:util";

/** One line about a value for an error message, however large or strange the value is. */
export function preview(value: unknown): string {
  const text = inspect(value, { depth: 1, breakLength: Infinity, maxArrayLength: 5, maxStringLength: 80 });
  return text.length > 200 ? `${text.slice(0, 199)}…` : text;
}

/** `instanceof` for whatever was thrown, which may be a proxy that throws in turn. */
export function isA<Instance>(thrown: unknown, type: abstract new (...args: never[]) => Instance): thrown is Instance {
  try {
    return thrown instanceof type;
  } catch {
    return false;
  }
}

const MAX_CAUSES = 8;

/** Whether what was thrown, or one of its causes, is an error that passes the test. One that throws when it is read is not. */
export function someCause(thrown: unknown, test: (error: Error) => boolean): boolean {
  try {
    return causeChain(thrown).some(test);
  } catch {
    return false;
  }
}

/** The text of whatever was thrown, which need not be an `Error`. */
export function messageOf(thrown: unknown): string {
  try {
    if (thrown instanceof Error) return String(thrown.message || thrown.name);
    return typeof thrown === "string" ? thrown : preview(thrown);
  } catch {
    return "something that throws when it is looked at";
  }
}

/** An error and its first few causes. An `AggregateError`, as of a refused connection, stands for its first. */
export function causeChain(thrown: unknown): Error[] {
  const chain: Error[] = [];
  try {
    for (let at = thrown; at instanceof Error && chain.length < MAX_CAUSES && !chain.includes(at);) {
      chain.push(at);
      at = at.cause ?? (at instanceof AggregateError ? at.errors[0] : undefined);
    }
  } catch {
    // A getter has thrown, or a proxy.
  }
  return chain;
}

/** A message without its numbers, paths and quoted parts, which is the same for failures that are alike. */
export function patternOf(message: string): string {
  return message.slice(0, 200).replace(/\S*[\d/]\S*|"[^"]*"|'[^']*'/g, "");
}
