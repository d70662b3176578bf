import type { Site } from "../../flow/program.js";
import type { Fiber } from "../fiber.js";

/** Does what `runPlain` does, for a run of plain steps. */
export type Fused = (fiber: Fiber, value: unknown) => unknown;

/** Beyond this V8 stops inlining, and a run of slow steps would hold the event loop too long. */
const MAX_STEPS = 16;

let generated = 0;

/**
 * Generates one function that calls `first` and the plain steps after it, up to one that has been seen to wait. Each
 * call then has its own place in the code, so V8 can inline it, which a loop over the steps never allows. The text
 * holds only numbers: no name or value of the user's. Where code generation is forbidden, the steps stay unfused.
 */
export function fuse(first: Site, helpers: Record<string, unknown>): Fused | undefined {
  const steps = [first];
  for (let last = first; !last.waits && last.next.plain && steps.length < MAX_STEPS;) steps.push((last = last.next));
  // The serial number keeps V8 from sharing type feedback between flows of the same shape.
  const source = `"use strict"; // ${generated++}
    const { ${Object.keys(helpers).join(", ")} } = helpers, after = steps[${steps.length - 1}].next;
    ${steps.map((_, n) => `const site${n} = steps[${n}], fn${n} = site${n}.fn;`).join("\n")}
    return function fused(fiber, value) {
      let site, result;
      filtered: {
        try {
          ${steps.map(callOf).join("\n")}
        } catch (thrown) {
          return threw(fiber, site, value, thrown);
        }
        fiber.site = after;
        return value;
      }
      return filterOut(fiber, site);
    };`;
  try {
    // eslint-disable-next-line @typescript-eslint/no-implied-eval -- the text is generated above, from numbers alone
    return (new Function("steps", "helpers", source) as (steps: Site[], helpers: object) => Fused)(steps, helpers);
  } catch (error) {
    if (error instanceof EvalError) return undefined;
    throw error;
  }
}

function callOf(site: Site, n: number): string {
  const isFilter = site.behaviour!.kind === "filter";
  const next = site.passesResult ? "result" : `outcomeOf(site${n}, value, result)`;
  return `site = site${n};
    result = fn${n}(value, new StepContext(fiber.subflow ?? fiber, site${n}, fiber.index, 1));
    ${site.waits ? awaitOf(n) : ""}
    if (typeof result?.then === "function" || fiber.cancelled !== undefined) return suspend(fiber, site, value, result);
    ${isFilter ? "if (!result) break filtered;" : `value = ${next};`}`;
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
