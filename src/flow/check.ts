import { combine } from "../errors/combine.js";
import { FlowError } from "../errors/flow-error.js";
import { andThen, type Awaitable } from "../support/thenable.js";
import type { Behaviour } from "./node.js";
import type { Program } from "./program.js";
import { problemsAt } from "./site-problems.js";

/** One thing that is wrong with a flow. */
export interface Problem {
  readonly node: string;
  readonly message: string;
}

const ALWAYS_WAITS = new Set(["call", "branch", "loop", "forkJoin"]);

const MAX_ADDRESS_CHARACTERS = 50e6;

const sound = new WeakSet<Program>();

/** Every problem of a flow, found without running any of it. */
export function findProblems(program: Program): Awaitable<Problem[]> {
  const problems = program.sites.flatMap((site) =>
    problemsAt(site).map((message) => ({ node: site.address, message })),
  );
  problems.push(...duplicateAddresses(program));
  // The processors are loaded only for a flow that calls itself and waits for the result.
  if (!program.sites.some(({ recursive, kind }) => recursive && ALWAYS_WAITS.has(kind))) return problems;
  return import("./endless.js").then(({ endlessRecursions }) => [...problems, ...endlessRecursions(program)]);
}

/** Throws `INVALID_FLOW`, with all the problems in `errors` if there are several. */
export function check(program: Program): Awaitable<void> {
  if (sound.has(program)) return;
  return andThen(findProblems(program), (problems) => {
    if (problems.length === 0) return void sound.add(program);
    throw combine(problems.map(({ node, message }) => new FlowError("INVALID_FLOW", message, { node })));
  });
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
