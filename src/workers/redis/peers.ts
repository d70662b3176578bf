import { createRequire } from "node:module";
import type * as BullMQ from "bullmq";
import type * as IORedis from "ioredis";
import { FlowError } from "../../errors/flow-error.js";

/** The two optional packages that a cluster needs. */
export interface Peers {
  readonly bullmq: typeof BullMQ;
  readonly ioredis: typeof IORedis;
}

/** Both are CommonJS, which `import` would scan for the names of its exports before running it. */
export function loadPeers(): Peers {
  const require = createRequire(import.meta.url);
  try {
    return { bullmq: require("bullmq") as typeof BullMQ, ioredis: require("ioredis") as typeof IORedis };
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== "MODULE_NOT_FOUND") throw cause;
    throw new FlowError("CLUSTER_FAILED", "A cluster needs two more packages. Run: npm install bullmq ioredis");
  }
}
