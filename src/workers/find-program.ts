import { FlowError } from "../errors/flow-error.js";
import { compile } from "../flow/compile.js";
import { isFlow } from "../flow/flow.js";
import type { Program } from "../flow/program.js";
import { orUndefined } from "../support/or-undefined.js";

/** What a worker needs to know of the coordinator's flow to find the same one. */
export interface FlowIdentity {
  readonly name: string;
  readonly fingerprint: string;
  readonly outline: readonly string[];
  /** The source text of each offloaded function. */
  readonly sources: readonly string[];
}

export function identityOf(program: Program): FlowIdentity {
  const { root, fingerprint } = program;
  return { name: root.address, fingerprint, outline: program.outline(), sources: sourcesOf(program) };
}

/** What to do if the module's flow has another structure, and if it has no flow of that name. */
export interface Advice {
  readonly differs: string;
  readonly missing: string;
}

const FOR_THREADS: Advice = {
  differs: "Export the very flow that you run, and build it the same way in every thread.",
  missing: "Workers import that file to find the offloaded steps: export the flow from it, or run with threads: 0.",
};

/** The flow among a module's exports that has this structure. Throws a `FlowError` that says why if there is none. */
export function findProgram(moduleExports: object, file: string, wanted: FlowIdentity, advice = FOR_THREADS): Program {
  const programs = programsOf(moduleExports);
  const matches = programs.filter(({ fingerprint }) => fingerprint === wanted.fingerprint);
  if (matches.length === 1) return matches[0];
  if (matches.length > 1) return pickByFunctions(matches, file, wanted);

  const namesake = programs.find(({ root }) => root.address === wanted.name);
  if (namesake) {
    const outline = namesake.outline();
    const line = [...wanted.outline, undefined].findIndex((text, index) => text !== outline[index]);
    throw invalid(
      `The flow "${wanted.name}" that ${file} exports differs from the one being run: the worker has ` +
        `"${outline[line] ?? "nothing"}" where the run has "${wanted.outline[line] ?? "nothing"}". ${advice.differs}`,
    );
  }
  const names = programs.map(({ root }) => `"${root.address}"`).join(", ");
  throw invalid(
    `${file} does not export the flow "${wanted.name}"${names ? `, only ${names}` : ""}. ${advice.missing}`,
  );
}

/** The valid flows among a module's exports. An invalid one is not the one that runs, and no reason to stop that. */
export function programsOf(moduleExports: object): Program[] {
  return [
    ...new Set(
      Object.values(moduleExports)
        .filter(isFlow)
        .flatMap((flow) => orUndefined(() => compile(flow)) ?? []),
    ),
  ];
}

/** Flows from one factory can be alike in structure and differ in what they do. To guess would give wrong results. */
function pickByFunctions(matches: readonly Program[], file: string, wanted: FlowIdentity): Program {
  const same = matches.filter((program) => sourcesOf(program).every((text, index) => text === wanted.sources[index]));
  const candidates = same.length > 0 ? same : matches;
  const [first] = candidates;
  const isEquivalent = ({ sites }: Program): boolean =>
    sites.every(({ behaviour, fn }, id) => !behaviour?.options.offload || fn === first.sites[id].fn);
  if (candidates.every(isEquivalent)) return first;
  throw invalid(
    `${file} exports ${matches.length} flows named "${wanted.name}" with the same structure, so a worker cannot tell ` +
      "which one is being run. Give them different names.",
  );
}

function sourcesOf({ sites }: Program): string[] {
  return sites.filter(({ behaviour }) => behaviour?.options.offload).map(({ fn }) => String(fn));
}

function invalid(message: string): FlowError {
  return new FlowError("INVALID_FLOW", message);
}
