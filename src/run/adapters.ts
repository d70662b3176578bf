/** Loads a journal, threads or a cluster, each only for a run that uses it. */
import type { Journal } from "../engine/durable/journal.js";
import type { Execution } from "../engine/execution.js";
import type { Remote, RemoteHost } from "../engine/remote.js";
import { FlowError } from "../errors/flow-error.js";
import { messageOf } from "../errors/message.js";
import type { Program } from "../flow/program.js";
import type { RunOptions } from "./options.js";

export async function openJournal(execution: Execution, input: unknown, options: RunOptions): Promise<Journal> {
  const { startJournal } = await import("../durable/sqlite/start.js");
  if (options.module !== undefined)
    await (await import("../workers/threads/error-classes.js")).learnErrorClasses(options.module, execution.program);
  return startJournal(execution, input, options.journal!, options.fresh === true);
}

export function needsRemote(program: Program, { threads, cluster }: RunOptions): boolean {
  return program.offloads && (cluster !== undefined || threads !== 0);
}

export async function openRemote(execution: Execution, program: Program, options: RunOptions): Promise<Remote> {
  const { module, cluster, threads, keepThreads } = options;
  const host: RemoteHost = {
    log: (entry) => execution.audience.log(entry),
    fail: (cause) =>
      execution.abort(cause instanceof FlowError ? cause : new FlowError("WORKER_FAILED", messageOf(cause), { cause })),
  };
  const { params } = execution;
  if (cluster !== undefined) {
    const { openCluster } = await import("../workers/redis/coordinator/cluster.js");
    return openCluster(typeof cluster === "string" ? { url: cluster } : cluster, { program, module, params, host });
  }
  if (module === undefined) {
    const node = program.sites.find((site) => site.behaviour?.options.offload)!.address;
    const message =
      "worker threads need a file that exports this flow. Pass its path or URL as the module option, " +
      "or threads: 0 to run offloaded steps in place";
    throw new FlowError("INVALID_OPTION", message, { node });
  }
  const { openThreads } = await import("../workers/threads/transport.js");
  return openThreads({ program, module, threads, keepThreads, host, params: () => ({ value: params }) });
}
