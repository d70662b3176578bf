import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Redis } from "ioredis";
import { start, type ClusterOptions, type RunOptions } from "millrace";
import { onTestFinished } from "vitest";
import { scratchFolder } from "../conformance/modes.js";
import squares from "./fixtures/flows.js";
import { millrace, startRedis, until } from "./support.js";

export const fixture = (name: string) => fileURLToPath(new URL(`./fixtures/${name}`, import.meta.url));
export const FLOWS = fixture("flows.js");

/** Short, for tests that wait for it to run out. They hold even if a busy machine costs a worker its lease. */
export const SHORT_LEASE = { leaseMs: 600 };

export const squaresTo = (count: number, offset = 0) => ({
  results: Array.from({ length: count }, (_, n) => n * n + offset),
  failures: [],
});

/** A command that ends with the test at the latest. */
export function command(args: string[], env?: object) {
  const launched = millrace(args, env);
  onTestFinished(async () => void (await launched.kill()));
  return launched;
}

/** A Redis server and what a test needs around it. All of it ends with the test. */
export async function openSite(settings?: (port: number) => object) {
  const folder = scratchFolder();
  const redis = await startRedis(settings);
  onTestFinished(() => redis.stop());
  const files = { trace: join(folder, "trace"), gate: join(folder, "gate") };
  writeFileSync(files.trace, "");
  const warnings: string[] = [];

  /** What steps have noted of that kind, in order. */
  const events = (...kinds: string[]) =>
    readFileSync(files.trace, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => line.split(" "))
      .filter(([kind]) => kinds.includes(kind))
      .map(([kind, item, pid, thread]) => ({ kind, item: Number(item), pid: Number(pid), thread }));

  async function ask<T>(question: (client: Redis) => Promise<T>, url = redis.url) {
    const client = new Redis(url).on("error", () => {});
    return question(client).finally(() => client.disconnect());
  }

  return {
    redis,
    folder,
    files,
    warnings,
    events,
    ask,
    keys: () => ask((client) => client.keys("*")),
    openGate: () => writeFileSync(files.gate, ""),
    startsOn: ({ pid }: { pid: number }) => events("start").filter((event) => event.pid === pid),
    untilStarted: (count: number) => until(() => events("start").length >= count),
    async worker(flags: string[] = [], { file = FLOWS, url = redis.url, env = {} } = {}) {
      const worker = command(["worker", file, "--cluster", url, "--threads", "1", ...flags], env);
      await worker.says("is ready");
      return worker;
    },
    start(input: object, cluster: Partial<ClusterOptions> = {}, more: RunOptions = {}) {
      const observer = { onLog: ({ message }: { message: string }) => void warnings.push(message) };
      const options = { cluster: { url: redis.url, waitMs: 50_000, ...cluster }, observer, ...more };
      const handle = start<any, any>(squares as any, { ...files, ...input }, options);
      onTestFinished(() => (handle.cancel(), handle.done.catch(() => {})));
      return handle;
    },
  };
}
