import { FlowError } from "./flow-error.js";

/** One error for one or several failures. It reads as the first, and `errors` holds all but the `omitted`. */
export function combine(failures: readonly FlowError[], omitted = 0): FlowError {
  if (failures.length === 1) return failures[0];
  const errors = failures.flatMap(leavesOf);
  const { code, node, attempts, cause, message } = errors[0];
  const combined = new FlowError(code, "", { node, attempts, cause, errors });
  combined.message = `${message} (and ${errors.length - 1 + omitted} more)`;
  combined.stack = `${combined.name}: ${combined.message}`;
  return combined;
}

/** The single failures that an error stands for. */
export function leavesOf(error: FlowError | undefined): readonly FlowError[] {
  return error ? (error.errors ?? [error]) : [];
}
