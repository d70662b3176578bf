import { FlowError } from "../../errors/flow-error.js";
import { resolveNumber, shareOf } from "../../flow/numeric.js";
import type { Numeric } from "../../flow/options.js";
import type { Site } from "../../flow/program.js";
import { formatCount } from "../../support/text.js";

/** A share is judged as if at least this many items had ended, and enough to expect this many failures among them. */
const FAIR_SAMPLE = { items: 100, failures: 5 };

/** An arrow's numeric options with the values that they have in one run. */
export interface ArrowNumbers {
  readonly concurrency?: number;
  readonly maxDepth?: number;
  readonly maxItems?: number;
  readonly failureLimit?: FailureLimit;
}

export const NO_NUMBERS: ArrowNumbers = {};

/** Throws `INVALID_OPTION`. */
export function numbersOf({ arrow, address }: Site, input: () => unknown): ArrowNumbers {
  const { concurrency, maxDepth, maxItems, maxFailures } = arrow.options;
  if ((concurrency ?? maxDepth ?? maxItems ?? maxFailures) === undefined) return NO_NUMBERS;
  const params = [concurrency, maxDepth, maxItems, maxFailures].some((option) => typeof option === "function")
    ? input()
    : undefined;
  const share = shareOf(maxFailures);
  const count = share === undefined ? resolveNumber("maxFailures", maxFailures as Numeric, params, address) : undefined;
  return {
    concurrency: resolveNumber("concurrency", concurrency, params, address),
    maxDepth: resolveNumber("maxDepth", maxDepth, params, address),
    maxItems: resolveNumber("maxItems", maxItems, params, address),
    failureLimit:
      (share ?? count) === undefined ? undefined : new FailureLimit(count, share ?? 0, String(count ?? maxFailures)),
  };
}

/** `maxFailures`. */
class FailureLimit {
  constructor(
    private readonly count: number | undefined,
    private readonly share: number,
    private readonly text: string,
  ) {}

  /** The error that stops the run, if these are too many. */
  check(failed: number, judged: number, isService: boolean): FlowError | undefined {
    const { count, share } = this;
    const allowed = count ?? (share && Math.max(share * Math.max(judged, FAIR_SAMPLE.items), FAIR_SAMPLE.failures));
    if (failed <= allowed) return undefined;
    const problem = `${formatCount(failed)} of ${formatCount(judged)} items have failed, and maxFailures is ${this.text}`;
    const advice = isService
      ? "start the flow under a new id, or raise maxFailures and retry it"
      : "resume with --retry-failed, or raise maxFailures";
    return new FlowError("TOO_MANY_FAILURES", `${problem}. Mend the cause and ${advice}`);
  }
}
