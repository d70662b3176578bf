import { messageOf } from "../../errors/message.js";
import { WebError } from "../errors.js";
import type { WebOptions } from "../options.js";
import type { Reply } from "./receiver.js";

const IDEMPOTENT = new Set(["GET", "HEAD", "OPTIONS", "PUT", "DELETE"]);
const PASSING_STATUSES = new Set([408, 429, 500, 502, 503, 504]);
/** The server cannot have seen the request. */
const NOT_SENT = new Set(["ECONNREFUSED", "EAI_AGAIN", "ENETUNREACH", "EHOSTUNREACH", "UND_ERR_CONNECT_TIMEOUT"]);
const CUT_OFF = new Set([
  "ECONNRESET",
  "EPIPE",
  "ETIMEDOUT",
  "UND_ERR_SOCKET",
  "UND_ERR_RES_CONTENT_LENGTH_MISMATCH",
  "TIMEOUT",
]);

export function retrySettings({ retry = {} }: WebOptions): Required<NonNullable<WebOptions["retry"]>> {
  const { attempts = 3, delayMs = 250, maxRetryAfterMs = 600_000 } = retry;
  return { attempts, delayMs, maxRetryAfterMs };
}

/** Whether another try may be answered better, and cannot make the server do something twice. */
export function mayRetryStatus(method: string, { status, headers }: Reply): boolean {
  const wasTurnedAway = status === 429 || (status === 503 && "retry-after" in headers);
  return wasTurnedAway || (PASSING_STATUSES.has(status) && IDEMPOTENT.has(method));
}

export function mayRetryError(method: string, error: unknown): boolean {
  const code = codeOf(error);
  return NOT_SENT.has(code) || (CUT_OFF.has(code) && IDEMPOTENT.has(method));
}

/** The milliseconds that a failure's `Retry-After` asks for, or 0. */
export function requestedPause({ status, headers }: Reply): number {
  const value = PASSING_STATUSES.has(status) ? headers["retry-after"]?.trim() : undefined;
  if (value === undefined) return 0;
  if (/^\d+(?:\.\d+)?$/.test(value)) return Number(value) * 1000;
  // A date is by the server's clock, which may differ from this one.
  return Math.max(0, parseDate(value) - (parseDate(headers.date) || Date.now())) || 0;
}

/** An HTTP date is in GMT, also in the old form that does not say so. */
export function parseDate(text = ""): number {
  // `Date.parse` finds a date in almost any text that has a number.
  if (!/^[a-z]{3}.* \d\d:\d\d:\d\d /i.test(text)) return NaN;
  return Date.parse(/:\d\d \d{4}$/.test(text) ? `${text} GMT` : text);
}

/** Keeps only the code and message of a library's error, whose other fields may hold what was sent or received. */
export function toWebError(error: unknown, url: URL): WebError {
  if (error instanceof WebError) return error;
  const code = codeOf(error);
  const message = messageOf(error instanceof AggregateError ? error.errors[0] : error);
  const cause = Object.assign(new Error(message), { code });
  if (code === "UND_ERR_INVALID_ARG" && !message.includes("407")) {
    return new WebError("INVALID_REQUEST", url, message, { cause });
  }
  return new WebError(code === "UND_ERR_CONNECT_TIMEOUT" ? "TIMEOUT" : "CONNECTION_FAILED", url, message, { cause });
}

function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException | undefined)?.code ?? "";
}
