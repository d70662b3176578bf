import type { Site } from "../../flow/program.js";
import type { Fiber } from "../fiber.js";

/** Does what `runPlain` does, for a run of plain steps, starting at any of them. */
export type Fused = (fiber: Fiber, site: Site, value: unknown) => unknown;

/** Beyond this V8 stops inlining, and a run of slow steps would hold the event loop too long. */
const MAX_STEPS = 16;

let generated = 0;

/**
 * Generates one function that calls a run of steps in turn. Each call then has its own place in the code, so V8 can
 * inline it, which a loop over the steps never allows. The text holds only numbers: no name or value of the user's.
 * Where code generation is forbidden, the steps stay unfused.
 */
export function fuse(first: Site, helpers: Record<string, unknown>): void {
  const steps: Site[] = [];
  for (let site = first; site.plain && !site.fused && steps.length < MAX_STEPS; site = site.next) steps.push(site);
  // The serial number keeps V8 from sharing type feedback between flows of the same shape.
  const source = `"use strict"; // ${generated++}
    const { ${Object.keys(helpers).join(", ")} } = helpers, after = steps[${steps.length - 1}].next;
    ${steps.map((_, n) => `const site${n} = steps[${n}], fn${n} = site${n}.fn;`).join("\n")}
    return function fused(fiber, site, value) {
      let result;
      exit: {
        try {
          switch (site.id) {
            ${steps.map(callOf).join("\n")}
          }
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
    const build = new Function("steps", "helpers", source) as (steps: Site[], helpers: object) => Fused;
    const fused = build(steps, helpers);
    for (const site of steps) site.fused = fused;
  } catch (error) {
    if (!(error instanceof EvalError)) throw error;
  }
}

function callOf(site: Site, n: number): string {
  const isFilter = site.behaviour!.kind === "filter";
  const next = site.passesResult ? "result" : `outcomeOf(site${n}, value, result)`;
  return `case ${site.id}:
    site = site${n};
    result = fn${n}(value, new StepContext(fiber, site${n}, fiber.index, 1));
    if (typeof result?.then === "function" || fiber.cancelled !== undefined) return suspend(fiber, site, value, result);
    ${isFilter ? "if (!result) break exit;" : `value = ${next};`}`;
}
