import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { posix } from "node:path";

let cores: number | undefined;

/** How many threads can run at once. Node 20's own answer ignores a container's CPU quota. */
export function availableCores(): number {
  return (cores ??= Math.min(availableParallelism(), Math.ceil(cpuQuota())));
}

/** The tightest quota, in cores, of this process's control groups and of those above them. `Infinity` if none is set. */
export function cpuQuota(root = "/"): number {
  const read = (...path: string[]): string => {
    try {
      return readFileSync(posix.join(root, ...path), "latin1");
    } catch {
      return "";
    }
  };
  let least = Infinity;
  for (const [, controllers, group] of read("proc/self/cgroup").matchAll(/^\d+:([^:]*):(.*)$/gm)) {
    const isVersion2 = controllers === "";
    if (!isVersion2 && !controllers.split(",").includes("cpu")) continue;
    // A container may see its own group at the top, though it is named by the host's path.
    const steps = group.split("/");
    for (; steps.length > 0; steps.pop()) {
      const file = (name: string): string => read("sys/fs/cgroup", isVersion2 ? "" : "cpu", ...steps, name);
      const words = isVersion2 ? file("cpu.max").split(" ") : [file("cpu.cfs_quota_us"), file("cpu.cfs_period_us")];
      const [quota, period] = words.map(Number);
      if (quota > 0 && period > 0) least = Math.min(least, quota / period);
    }
  }
  return least;
}
