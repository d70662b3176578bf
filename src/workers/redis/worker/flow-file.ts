import { messageOf } from "../../../errors/message.js";
import type { Program } from "../../../flow/program.js";
import type { Balancer, BalancerHost } from "../../balancer.js";
import { findProgram, programsOf } from "../../find-program.js";
import { differingFile, editionOf, editionOfSteps, type Edition } from "../edition.js";
import type { Manifest } from "../protocol.js";

const RESTART = "Start the worker again with the same version of the flow.";
const ADVICE = { differs: RESTART, missing: "Start a worker with the file that does." };

/** A worker's flow file, and the means to run it. */
export interface FlowFile {
  /** As the user named it. */
  readonly file: string;
  readonly path: string;
  /** As it was imported. */
  readonly edition: Edition;
  readonly exports: object;
  readonly threads: number;
  openThreads(program: Program, params: () => Promise<{ value: unknown }>, host: BalancerHost): Promise<Balancer>;
  /** Tells whoever watches this worker. */
  say(message: string): void;
}

export interface Refusal {
  readonly refusal: string;
  /** Whether the worker has a flow of that name, so that the refusal is probably a mistake. */
  readonly isNamesake: boolean;
}

/** The worker's copy of a run's flow, or why it must take no work from that run. */
export function programFor({ file, path, edition, exports }: FlowFile, manifest: Manifest): Program | Refusal {
  let program;
  try {
    program = findProgram(exports, file, manifest.flow, ADVICE);
  } catch (error) {
    const isNamesake = programsOf(exports).some(({ root }) => root.address === manifest.flow.name);
    return { refusal: messageOf(error), isNamesake };
  }
  // Threads that are kept would run the old text, and new ones the new.
  const edited = differingFile(edition, editionOf(path));
  if (edited) return { refusal: `${edited} has changed since it was imported. ${RESTART}`, isNamesake: true };
  const other = differingFile(manifest.namesModule ? edition : editionOfSteps(program), manifest.edition);
  if (other) return { refusal: `its ${other} is not the same as the run's. ${RESTART}`, isNamesake: true };
  return program;
}
