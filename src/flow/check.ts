import { combine } from "../errors/combine.js";
import { FlowError } from "../errors/flow-error.js";
import { endlessRecursions } from "./endless.js";
import type { Behaviour } from "./node.js";
import type { Program } from "./program.js";
import { problemsAt } from "./site-problems.js";

/** One thing that is wrong with a flow. */
export interface Problem {
  readonly node: string;
  readonly message: string;
}

const ENDLESS =
  "this cycle of dependent arrows has no way out. Put the recursion behind a branch, a filter or a mapJoin";
const MAX_ADDRESS_CHARACTERS = 50e6;

const sound = new WeakSet<Program>();

/** Every problem of a flow, found without running any of it. */
export function findProblems(program: Program): Problem[] {
  return [
    ...program.sites.flatMap((site) => problemsAt(site).map((message) => ({ node: site.address, message }))),
    ...duplicateAddresses(program),
    ...endlessRecursions(program).map(({ address }) => ({ node: address, message: ENDLESS })),
  ];
}

/** Throws `INVALID_FLOW`, with all the problems in `errors` if there are several. */
export function check(program: Program): void {
  if (sound.has(program)) return;
  const errors = findProblems(program).map(({ node, message }) => new FlowError("INVALID_FLOW", message, { node }));
  if (errors.length > 0) throw combine(errors);
  sound.add(program);
}

/** Addresses share their beginnings in memory. Written out, they grow with the square of the nesting. */
export function checkAddressesFit({ sites, root }: Program): void {
  if (sites.reduce((sum, { address }) => sum + address.length, 0) <= MAX_ADDRESS_CHARACTERS) return;
  const message =
    `with a journal or workers, a flow's addresses can have ${MAX_ADDRESS_CHARACTERS / 1e6} million characters in all. ` +
    "Nest it less deeply, or use recursion or a loop";
  throw new FlowError("INVALID_FLOW", message, { node: root.address });
}

function duplicateAddresses({ sites }: Program): Problem[] {
  const first = new Map<string, Behaviour>();
  const clashes = new Set<string>();
  for (const { address, behaviour } of sites) {
    if (!behaviour) continue;
    const other = first.get(address) ?? first.set(address, behaviour).get(address)!;
    if (other.fn !== behaviour.fn) clashes.add(address);
  }
  const message = "two different steps have this address. Rename one, or give the join that leads to it a name";
  return [...clashes].map((node) => ({ node, message }));
}
