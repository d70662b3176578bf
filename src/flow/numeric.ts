import { FlowError } from "../errors/flow-error.js";
import { messageOf } from "../errors/message.js";
import { AMOUNT, DURATION, NOT_NEGATIVE, problemWith, type Rule, wholeNumber } from "../errors/option-rules.js";
import type { Numeric } from "./options.js";

/** What each numeric option of a flow must be. */
const RULE_OF = {
  concurrency: wholeNumber(1),
  size: wholeNumber(1),
  "retry.attempts": wholeNumber(1),
  "retry.delayMs": DURATION,
  "retry.maxDelayMs": DURATION,
  waitMs: DURATION,
  timeoutMs: AMOUNT,
  "limit.concurrency": AMOUNT,
  "limit.rate.count": AMOUNT,
  "limit.rate.perMs": ["a finite number above 0", (value) => Number.isFinite(value) && (value as number) > 0],
  "limit.total": NOT_NEGATIVE,
  "limit.breaker.failures": wholeNumber(1),
  "limit.breaker.probeMs": DURATION,
  "limit.breaker.maxOpenMs": AMOUNT,
  "cache.maxAgeMs": DURATION,
  // A share is recognised before this rule is asked, and cannot come from a function.
  maxFailures: ['a whole number, 0 or more, or a share such as "1%"', wholeNumber(0)[1]],
  maxDepth: wholeNumber(0),
  maxItems: wholeNumber(0),
  leaseMs: ["from 100 to 3,600,000", (value) => typeof value === "number" && value >= 100 && value <= 3_600_000],
} satisfies Record<string, Rule>;

export type NumericName = keyof typeof RULE_OF;

/** What is wrong with this value of a numeric option, if anything. */
export function numberProblem(name: NumericName, value: unknown): string | undefined {
  const problem = value === undefined ? undefined : problemWith(name, value, RULE_OF[name]);
  return problem && typeof value === "string"
    ? `${problem}. Convert it with Number(), or with an input schema`
    : problem;
}

/** The value of a numeric option in one run. */
export function resolveNumber(
  name: NumericName,
  option: Numeric | undefined,
  params: unknown,
  node?: string,
): number | undefined {
  let value;
  try {
    value = typeof option === "function" ? option(params as never) : option;
  } catch (cause) {
    throw new FlowError("INVALID_OPTION", `the function for ${name} threw: ${messageOf(cause)}`, { node, cause });
  }
  const problem = numberProblem(name, value);
  if (problem) throw new FlowError("INVALID_OPTION", problem, { node });
  return value;
}

/** The fraction that text such as `"1%"` stands for. */
export function shareOf(given: unknown): number | undefined {
  const percent = typeof given === "string" ? /^(\d+(?:\.\d+)?) ?%$/.exec(given)?.[1] : undefined;
  return percent === undefined || Number(percent) > 100 ? undefined : Number(percent) / 100;
}
