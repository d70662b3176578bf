/** Loads the cache, threads or a cluster, each only for a run that uses it. */
import type { Cache } from "../durable/cache/index.js";
import type { Remote, RemoteHost } from "../engine/core/remote.js";
import type { Run } from "../engine/core/run.js";
import type { ResultStore } from "../engine/steps/cached-step.js";
import type { RememberedKeys } from "../engine/steps/distinct.js";
import type { NodeStores } from "../engine/steps/nodes.js";
import { asFlowError, FlowError } from "../errors/flow-error.js";
import type { Behaviour } from "../flow/node.js";
import type { Program } from "../flow/program.js";
import type { RunOptions } from "./options.js";

const DEFAULT_CACHE = ".millrace/cache.db";

export function needsCache({ caches }: Program, { cache }: RunOptions): boolean {
  return caches && cache !== false;
}

export async function openCache({ cache }: RunOptions): Promise<Cache> {
  return (await import("../durable/cache/index.js")).openCache(typeof cache === "string" ? cache : DEFAULT_CACHE);
}

/** Rejects with `INVALID_FLOW` if a step's version cannot be known. */
export async function storesOf(cache: Cache, run: Run, params: () => unknown): Promise<NodeStores> {
  const stores = { results: new Map<Behaviour, ResultStore>(), keys: new Map<Behaviour, RememberedKeys>() };
  for (const { behaviour, address } of run.program.sites) {
    if (!behaviour || stores.results.has(behaviour) || stores.keys.has(behaviour)) continue;
    const { name, fn, options } = behaviour;
    if (options.remember) stores.keys.set(behaviour, cache.seenKeys(name));
    if (!options.cache) continue;
    const notify = (message: string): void => run.log({ level: "warn", node: address, message });
    const step = await cache.step({
      name,
      address,
      fn,
      options: options.cache === true ? {} : options.cache,
      // A large input is copied only for a step that reads it.
      get params(): unknown {
        return params();
      },
      notify,
    });
    stores.results.set(behaviour, step);
  }
  return stores;
}

export function needsRemote(program: Program, { threads, cluster }: RunOptions): boolean {
  return program.offloads && (cluster !== undefined || threads !== 0);
}

/** `program` is the flow as the user wrote it, and as workers know it. */
export async function openRemote(
  run: Run,
  program: Program,
  params: () => unknown,
  options: RunOptions,
): Promise<Remote> {
  const { module, cluster, threads, keepThreads } = options;
  const host: RemoteHost = {
    log: (entry) => run.queue.runNow(() => run.log(entry)),
    fail: (cause) => run.abort(asFlowError(cause, "WORKER_FAILED")),
  };
  if (cluster !== undefined) {
    const { openCluster } = await import("../workers/redis/coordinator/cluster.js");
    const settings = typeof cluster === "string" ? { url: cluster } : cluster;
    return openCluster(settings, { program, module, params: params(), host });
  }
  if (module === undefined) {
    const node = program.sites.find((site) => site.offloaded || site.arrow.options.offload)!.address;
    const message =
      "worker threads need a file that exports this flow. Pass its path or URL as the module option, " +
      "or threads: 0 to run offloaded steps in place";
    throw new FlowError("INVALID_OPTION", message, { node });
  }
  const { openThreads } = await import("../workers/threads/transport.js");
  return openThreads({ program, module, threads, keepThreads, host, params: () => ({ value: params() }) });
}

/** So that errors from a journal keep the classes that the `module` option's file exports. */
export async function learnErrorClasses(program: Program, { module }: RunOptions): Promise<void> {
  if (module !== undefined)
    await (await import("../workers/threads/error-classes.js")).learnErrorClasses(module, program);
}
