import { NotSerializableError } from "../../codec/not-serializable.js";
import { FlowError, type FlowErrorCode } from "../../errors/flow-error.js";
import { isA, messageOf, someCause } from "../../errors/message.js";
import { withoutStack } from "../../errors/without-stack.js";
import type { Site } from "../../flow/program.js";

/** These say nothing about one item, so `recover` and `onError` let them through. */
const FATAL =
  /^(CANCELLED|JOURNAL_.*|SOURCE_CHANGED|WORKER_FAILED|CLUSTER_FAILED|CACHE_FAILED|BUDGET_SPENT|TOO_MANY_FAILURES|STOPPED)$/;
/** Nor do faults of the disk, or of what a resumed run finds on it, wherever they lie among an error's causes. */
const DISK_FAULT = /^(PARTIAL_LOST|TARGET_CHANGED|WRITER_CHANGED|ENOSPC|EDQUOT|EFBIG|EIO|EROFS)$/;
/** The engine raises these without knowing the node, and they keep their code when it is added. */
const UNADDRESSED =
  /^(TIMEOUT|WORKER_LOST|NOT_SERIALIZABLE|LIMIT_EXCEEDED|SOURCE_CHANGED|INVALID_INPUT|CACHE_FAILED|BUDGET_SPENT|TOO_MANY_FAILURES|STOPPED)$/;

export function isFatal(error: FlowError): boolean {
  if (error.errors) return error.errors.some(isFatal);
  if (error.code !== "STEP_FAILED" && FATAL.test(error.code)) return true;
  return someCause(error.cause, ({ code }: NodeJS.ErrnoException) => typeof code === "string" && DISK_FAULT.test(code));
}

export function timeoutError(timeoutMs: number): FlowError {
  return new FlowError("TIMEOUT", `no result after ${timeoutMs} ms`);
}

/** Wraps what was thrown at a site. It has no stack of its own: that would show only the engine, and is slow to make. */
export function failureAt(site: Site, thrown: unknown, code: FlowErrorCode = "STEP_FAILED", attempts = 0): FlowError {
  const details: { node: string; attempts: number; cause?: unknown; item?: unknown } = {
    node: site.address,
    attempts,
    cause: thrown,
  };
  if (isA(thrown, NotSerializableError)) {
    code = "NOT_SERIALIZABLE";
  } else if (isA(thrown, FlowError) && thrown.node === undefined && UNADDRESSED.test(thrown.code)) {
    code = thrown.code;
    if ("cause" in thrown) details.cause = thrown.cause;
    else delete details.cause;
    if ("item" in thrown) details.item = thrown.item;
  }
  const message = messageOf(thrown);
  return withoutStack(() => new FlowError(code, message, details));
}
