import { copyFileSync, mkdirSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { writing } from "../files/customers.js";
import { ROWS } from "../files/orders.js";
import { path, startWorkers } from "./sides.js";

/** A built checkout of 0.1.0, which can offload only the step. */
export const RELEASE = process.env.MILLRACE_RELEASE && resolve(process.env.MILLRACE_RELEASE);

/** Converts the file with the package at `root`, with `offload` on the "join" or the "step". */
export const converting =
  (offloaded, root = path("../../..")) =>
  async ({ dir, url, from, to }) => {
    const project = join(dir, offloaded);
    const file = join(project, "flow.mjs");
    mkdirSync(join(project, "node_modules"), { recursive: true });
    symlinkSync(root, join(project, "node_modules", "millrace"), "junction");
    copyFileSync(path("./csv-flow.js"), file);
    Object.assign(process.env, { BENCH_OFFLOAD: offloaded, BENCH_TARGET: to });
    const { default: job, run } = await import(pathToFileURL(file));

    async function cpuOfRun() {
      const before = process.cpuUsage();
      await run(job, { from }, { cluster: url });
      return process.cpuUsage(before);
    }
    return {
      ...writing(to, cpuOfRun),
      metrics: ({ user, system }) => ({ coordinatorCpuTime: (user + system) / 1000 / ROWS }),
      close: await startWorkers(2, [join(root, "dist", "cli.js"), "worker", file, "--cluster", url]),
    };
  };
