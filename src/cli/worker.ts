import { availableCores } from "../components/threads/cores.js";
import { plural } from "../support/text.js";
import { editionOf } from "../workers/redis/edition.js";
import type { FlowFile } from "../workers/redis/worker/flow-file.js";
import { ClusterWorker } from "../workers/redis/worker/worker.js";
import { programsOf } from "../workers/find-program.js";
import { openThreads } from "../workers/threads/transport.js";
import { EXIT, onInterrupt, say, UsageError } from "./exit.js";
import { importFlowFile } from "./load-flow.js";

interface WorkerFlags {
  readonly cluster: string;
  readonly threads?: number;
  readonly concurrency?: number;
}

/** Runs `millrace worker`, and returns its exit code. */
export async function execute(file: string, flags: WorkerFlags): Promise<number> {
  const { cluster, concurrency, threads = availableCores() } = flags;
  const { path, exports } = await importFlowFile(file);
  const programs = programsOf(exports);
  if (programs.length === 0) throw new UsageError(`${file} exports no valid flow. See: millrace check ${file}`);
  if (!programs.some(({ offloads }) => offloads)) say(`No step in ${file} has offload: true, so no work will come.`);
  const names = new Set(programs.map(({ root }) => `"${root.address}"`));
  const flowFile: FlowFile = {
    file,
    path,
    edition: editionOf(path),
    exports,
    threads,
    say,
    openThreads: (program, params, host) =>
      openThreads({ program, module: path, threads, params, host, keepThreads: true }),
  };
  const interrupted = new Promise((resolve) => onInterrupt(resolve));
  const worker = await ClusterWorker.start(cluster, flowFile, concurrency);
  say(
    `Worker ${worker.name} is ready at ${worker.server.address.shown}, with ${plural(threads, "thread")}, for ${[...names].join(", ")}`,
  );

  await interrupted;
  say("Finishing the items under way. Signal again to stop at once.");
  const isDrained = await worker.drain();
  if (isDrained) return EXIT.done;
  say("Redis cannot be reached. The unfinished items will run elsewhere.");
  return EXIT.failed;
}
