import { ProcessorHost } from "../graph/threads/host.js";
import type { Briefing } from "../graph/threads/protocol.js";

/** The component that runs a graph processor on a worker. It is made here because only this layer loads users' files. */
export async function host(briefing: Briefing): Promise<ProcessorHost> {
  if (briefing.module === undefined) return new ProcessorHost(briefing);
  const { loadModule } = await import("../workers/module-loader/load-module.js");
  return new ProcessorHost(briefing, await loadModule(briefing.module));
}
