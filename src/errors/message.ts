import { inspect } from "node:util";

/** One line about a value for an error message, however large or strange the value is. */
export function preview(value: unknown): string {
  return inspect(value, { depth: 1, breakLength: Infinity, maxArrayLength: 5, maxStringLength: 80 }).slice(0, 200);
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
    for (let depth = 0; thrown instanceof Error && depth < MAX_CAUSES; thrown = thrown.cause, depth++) {
      if (test(thrown)) return true;
    }
  } catch {
    // A getter has thrown, or a proxy.
  }
  return false;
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
