import type { Site } from "../../flow/program.js";
import type { StepRunner } from "../core/run.js";

/** `isThenable`, in line so that each step has its own type feedback. */
const IS_THENABLE = `(typeof result === "object" || typeof result === "function") && typeof result?.then === "function"`;

let generated = 0;

/**
 * Rewrites neighbouring plain steps as one function. Only the last may be one that `waits` for a promise as a rule. Each
 * call then has its own place in the code, so V8 can inline it, which a loop over the steps never allows. The text
 * holds only numbers: no name or value of the user's. Where code generation is forbidden, the steps stay unfused.
 */
export function fuse(steps: readonly Site[], waits: boolean, helpers: Record<string, unknown>): StepRunner | undefined {
  // The serial number keeps V8 from sharing type feedback between flows of the same shape.
  const source = `"use strict"; // ${generated++}
    const { ${Object.keys(helpers).join(", ")} } = helpers, after = steps[${steps.length - 1}].next;
    ${steps.map((_, n) => `const site${n} = steps[${n}], fn${n} = site${n}.fn;`).join("\n")}
    return function fused(fiber, value) {
      const owner = fiber.subflow ?? fiber, index = fiber.index;
      let site, result;
      try {
        ${steps.map((site, n) => callOf(site, n, waits && n === steps.length - 1)).join("\n")}
      } catch (thrown) {
        return threw(fiber, site, value, thrown);
      }
      fiber.site = after;
      return value;
    };`;
  try {
    // eslint-disable-next-line @typescript-eslint/no-implied-eval -- the text is generated above, from numbers alone
    return (new Function("steps", "helpers", source) as (steps: readonly Site[], helpers: object) => StepRunner)(
      steps,
      helpers,
    );
  } catch (error) {
    if (error instanceof EvalError) return undefined;
    throw error;
  }
}

function callOf(site: Site, n: number, waits: boolean): string {
  const isFilter = site.behaviour!.kind === "filter";
  const next = site.passesResult ? "result" : `outcomeOf(site${n}, value, result)`;
  return `site = site${n};
    result = fn${n}(value, new StepContext(owner, site${n}, index, 1));
    ${waits ? awaitOf(n) : ""}
    if (${IS_THENABLE} || fiber.cancelled !== undefined) return suspend(fiber, site, value, result);
    ${isFilter ? "if (!result) return (fiber.site = site), DROPPED;" : `value = ${next};`}`;
}

/** The usual case of `suspend`, in line, where V8 knows that the step gave a promise. */
function awaitOf(n: number): string {
  return `if (result?.constructor === Promise) {
      if (fiber.onFulfilled === undefined) makeContinuations(fiber);
      fiber.site = site${n};
      fiber.value = value;
      result.then(fiber.onFulfilled, fiber.onRejected);
      return SUSPENDED;
    }`;
}
