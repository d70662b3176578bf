import type * as BullMQ from "bullmq";
import type * as IORedis from "ioredis";
import { FlowError } from "../../errors/flow-error.js";
import { requireDependency } from "../../support/own-file.js";

/** The two optional packages that a cluster needs. */
export interface Peers {
  readonly bullmq: typeof BullMQ;
  readonly ioredis: typeof IORedis;
}

/** Both are CommonJS, which `import` would scan for the names of its exports before running it. */
export function loadPeers(): Peers {
  try {
    return { bullmq: requireDependency("bullmq"), ioredis: requireDependency("ioredis") };
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== "MODULE_NOT_FOUND") throw cause;
    throw new FlowError("CLUSTER_FAILED", "A cluster needs two more packages. Run: npm install bullmq ioredis");
  }
}
