import { compile } from "../flow/compile.js";
import type { Runnable } from "../flow/node.js";
import { outsideRuns } from "../support/root-context.js";
import { runGuard } from "../workers/run-guard.js";
import { needsRemote } from "./adapters.js";
import { checkServeOptions } from "./options.js";
import type { ServeOptions, Service } from "./service/types.js";

/**
 * Keeps any number of flows in one journal, each with its own id and result, and resumes all that were open. They run in
 * an empty async context, so that nothing of one request reaches another's flow.
 */
export function serve<In, Out>(flow: Runnable<In, Out>, options: ServeOptions<NoInfer<In>>): Promise<Service<In, Out>> {
  return outsideRuns(async () => {
    const program = compile(flow);
    checkServeOptions(options);
    if (runGuard.holdsBack?.(program, needsRemote(program, options))) return new Promise<never>(() => {});
    const { ServiceHandle } = await import("./service/service.js");
    return (await ServiceHandle.open(program, options)) as Service<In, Out>;
  });
}
