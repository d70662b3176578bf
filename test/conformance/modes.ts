import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { RunOptions } from "millrace";
import { onTestFinished } from "vitest";
import { clusterFor } from "../cluster/shared-cluster.js";
import { hasRedis } from "../cluster/support.js";

/** One way to run a flow. The conformance suite and the model test run in each. */
export interface Mode {
  readonly name: string;
  /** Whether offloaded steps leave the test's thread. */
  readonly offloads: boolean;
  /** How many random flows the model test can afford. */
  readonly modelRuns: number;
  /** How many items, loop turns or nested dispatches it can get through in about a second. */
  readonly many: number;
  /** The options for one run of a flow that `module` exports. Call it in a test: what it sets up ends with the test. */
  options(module: URL): RunOptions | Promise<RunOptions>;
}

const inPlace = () => ({ threads: 0 });
const onThreads = (module: URL) => ({ threads: 2, module });
const journal = () => join(scratchFolder(), "run.db");

const allModes: readonly Mode[] = [
  { name: "in place", offloads: false, modelRuns: 600, many: 1_000_000, options: inPlace },
  { name: "on threads", offloads: true, modelRuns: 150, many: 1000, options: onThreads },
  {
    name: "with a journal",
    offloads: false,
    modelRuns: 60,
    many: 20_000,
    options: () => ({ ...inPlace(), journal: journal() }),
  },
  {
    name: "with a journal, on threads",
    offloads: true,
    modelRuns: 50,
    many: 1000,
    options: (module) => ({ ...onThreads(module), journal: journal() }),
  },
  // Where redis-server is missing, test/cluster says that this was left out.
  ...(hasRedis ? [{ name: "on a cluster", offloads: true, modelRuns: 100, many: 1000, options: clusterFor }] : []),
];

const chosen = process.env.MILLRACE_MODES?.split(",");
export const modes = allModes.filter(({ name }) => chosen?.includes(name) ?? true);

/** A folder that lasts until the test ends. */
export function scratchFolder(parent = tmpdir()) {
  const folder = mkdtempSync(join(parent, "scratch-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
