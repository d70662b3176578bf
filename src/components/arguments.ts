import { preview } from "../errors/message.js";
import { ComponentError } from "./component-error.js";

export function invalid(name: string, expected: string, value: unknown): ComponentError {
  return new ComponentError("INVALID_ARGUMENT", `${name} must be ${expected}, but is ${preview(value)}`);
}

export function checkCount(name: string, value: number): number {
  if (Number.isInteger(value) && value >= 1) return value;
  throw invalid(name, "a whole number of at least 1", value);
}

/** Node fires a timer with a longer delay than this at once. */
export const LONGEST_DELAY_MS = 2 ** 31 - 1;
