import { FlowError } from "../errors/flow-error.js";
import { preview } from "../errors/message.js";
import { recompile } from "../flow/compile.js";
import type { Resource } from "../flow/context.js";
import type { Behaviour } from "../flow/node.js";
import type { Program } from "../flow/program.js";
import type { Replacements } from "./options.js";

export interface Replaced {
  readonly program: Program;
  readonly fakes: ReadonlyMap<Resource<unknown>, unknown>;
}

/** The program with fakes in the place of some steps, and the fakes of resources. */
export function withReplacements(program: Program, replace: Replacements): Replaced {
  const steps = new Map<string, Behaviour["fn"]>();
  const fakes = new Map<Resource<unknown>, unknown>();
  const addresses = new Set(program.sites.flatMap(({ behaviour, address }) => (behaviour ? address : [])));
  for (const pair of Symbol.iterator in replace ? replace : Object.entries(replace)) {
    if (!Array.isArray(pair)) throw invalid(`takes pairs of a target and its fake, but got ${preview(pair)}`);
    const [target, fake] = pair as [string | Resource<unknown>, unknown];
    if (typeof target !== "string") {
      if (typeof target?.open !== "function")
        throw invalid(`takes addresses and resources, but got ${preview(target)}`);
      fakes.set(target, fake);
    } else if (!addresses.has(target)) {
      const name = target.slice(target.lastIndexOf("/") + 1);
      const alike = [...addresses].filter((address) => address.endsWith(`/${name}`));
      throw invalid(
        `names ${preview(target)}, which is no step's address. There are ${(alike.length > 0 ? alike : [...addresses]).slice(0, 20).join(", ")}`,
      );
    } else if (typeof fake !== "function") {
      throw invalid(`needs a function for the step ${target}, but got ${preview(fake)}`);
    } else {
      steps.set(target, fake as Behaviour["fn"]);
    }
  }
  const made = new Map<string | Behaviour, Behaviour>();
  const rewrite = (behaviour: Behaviour, address: string): Behaviour => {
    const fn = steps.get(address);
    if (!fn && fakes.size === 0) return behaviour;
    // A worker would open the real resource, and what a step makes of a fake one must not be kept.
    const options = { ...behaviour.options, cache: undefined, ...(fn && { limit: undefined }) };
    if (behaviour.kind !== "stateful" && behaviour.kind !== "distinct") options.offload = false;
    const key = fn ? address : behaviour;
    if (!made.has(key)) made.set(key, { ...behaviour, fn: fn ?? behaviour.fn, options });
    return made.get(key)!;
  };
  return { program: recompile(program, rewrite), fakes };
}

function invalid(problem: string): FlowError {
  return new FlowError("INVALID_OPTION", `replace ${problem}`);
}
