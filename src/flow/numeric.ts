import { FlowError } from "../errors/flow-error.js";
import { messageOf, preview } from "../errors/message.js";
import type { Numeric } from "./options.js";

const isWhole = (value: number): boolean => value >= 0 && Math.floor(value) === value;

const RULES = {
  count: {
    wanted: "a whole number, 1 or more",
    allows: (value: number) => value >= 1 && Math.floor(value) === value,
  },
  amount: { wanted: "a number above 0", allows: (value: number) => value > 0 },
  duration: { wanted: "a number of milliseconds, 0 or more", allows: (value: number) => value >= 0 },
};

/** What each numeric option of a flow must be. */
const RULE_OF = {
  concurrency: RULES.count,
  size: RULES.count,
  "retry.attempts": RULES.count,
  "retry.delayMs": RULES.duration,
  "retry.maxDelayMs": RULES.duration,
  waitMs: RULES.duration,
  graceMs: RULES.duration,
  timeoutMs: RULES.amount,
  "limit.concurrency": RULES.amount,
  "limit.rate.count": RULES.amount,
  "limit.rate.perMs": { wanted: "a finite number above 0", allows: (value: number) => value > 0 && value < Infinity },
  "limit.total": { wanted: "a number, 0 or more", allows: (value: number) => value >= 0 },
  "limit.breaker.failures": RULES.count,
  "limit.breaker.probeMs": RULES.duration,
  "limit.breaker.maxOpenMs": RULES.amount,
  "cache.maxAgeMs": RULES.duration,
  keepMs: RULES.duration,
  maxFailures: { wanted: 'a whole number, 0 or more, or a share such as "1%"', allows: isWhole },
  maxDepth: { wanted: "a whole number, 0 or more", allows: isWhole },
  maxItems: { wanted: "a whole number, 0 or more", allows: isWhole },
  leaseMs: { wanted: "from 100 to 3,600,000", allows: (value: number) => value >= 100 && value <= 3_600_000 },
  threads: { wanted: "a whole number, 0 or more", allows: (value: number) => Number.isInteger(value) && value >= 0 },
};

export type NumericName = keyof typeof RULE_OF;

/** What is wrong with this value of a numeric option, if anything. */
export function numberProblem(name: NumericName, value: unknown): string | undefined {
  const { wanted, allows } = RULE_OF[name];
  if (value === undefined || (typeof value === "number" && allows(value))) return undefined;
  const hint = typeof value === "string" ? ". Convert it with Number(), or with an input schema" : "";
  return `${name} must be ${wanted}, but is ${preview(value)}${hint}`;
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
