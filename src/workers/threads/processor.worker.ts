import { withImportLock } from "../../components/threads/import-lock.js";
import { ProcessorHost } from "../../graph/threads/host.js";
import type { ProcessorSetup } from "../../graph/threads/protocol.js";

/** The component that runs a graph processor on a worker. It is made here because only this layer loads users' files. */
export async function host(setup: ProcessorSetup): Promise<ProcessorHost> {
  const { module } = setup;
  if (module === undefined) return new ProcessorHost(setup);
  const { loadModule } = await import("../module-loader/load-module.js");
  return new ProcessorHost(setup, await withImportLock(() => loadModule(module)));
}
