import { fileURLToPath } from "node:url";
import { afterAll } from "vitest";
import { millrace, startRedis, type Launched } from "./support.js";

// One server for a test file, and two workers for the module that it last asked for.
let redis: Awaited<ReturnType<typeof startRedis>> | undefined;
let crew: { module: string; workers: Launched[] } | undefined;

const dismiss = () => Promise.all(crew?.workers.map((worker) => worker.kill()) ?? []);

afterAll(async () => {
  await dismiss();
  await redis?.stop();
});

/** The options for a run of a flow that `module` exports. */
export async function clusterFor(module: URL) {
  const { url } = (redis ??= await startRedis());
  if (crew?.module !== module.href) {
    await dismiss();
    // A small heap, so that a step which hoards memory soon runs out.
    const env = { NODE_OPTIONS: "--max-old-space-size=96" };
    const workers = [1, 2].map(() =>
      millrace(["worker", fileURLToPath(module), "--cluster", url, "--threads", "1"], env),
    );
    crew = { module: module.href, workers };
    await Promise.all(workers.map((worker) => worker.says("is ready")));
  }
  return { cluster: url, module };
}
