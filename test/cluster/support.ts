import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { vi } from "vitest";

export const hasRedis = !spawnSync("redis-server", ["--version"]).error;

const cli = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

export const until = <T>(condition: () => T | Promise<T>) => vi.waitUntil(condition, { interval: 5, timeout: 40_000 });

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

export type Launched = ReturnType<typeof launch>;

export function launch(program: string, args: string[], env: object = {}) {
  const inherited = { ...process.env, MILLRACE_CLUSTER: undefined, MILLRACE_CLUSTER_PASSWORD: undefined };
  const child = spawn(program, args, { env: { ...inherited, ...env } });
  const heard = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) child[stream].on("data", (text) => (heard[stream] += text));
  const ended = once(child, "close").then(([code]) => ({ code: code as number | null, ...heard }));
  const isAlive = () => child.exitCode === null && child.signalCode === null;
  return {
    pid: child.pid!,
    heard,
    ended,
    isAlive,
    signal: (signal: NodeJS.Signals) => child.kill(signal),
    kill: () => (child.kill("SIGKILL"), ended),
    async says(text: string) {
      await until(() => (heard.stdout + heard.stderr).includes(text) || !isAlive());
      if (!(heard.stdout + heard.stderr).includes(text)) throw new Error(JSON.stringify(await ended));
    },
  };
}

export const millrace = (args: string[], env?: object) => launch(process.execPath, [cli, ...args], env);

/** A server of its own on a free loopback port. `settings` is given the port. */
export async function startRedis(settings = (port: number): object => ({ port })) {
  const dir = mkdtempSync(join(tmpdir(), "redis-"));
  const port = await freePort();
  const all = { bind: "127.0.0.1", dir, save: "", ...settings(port) };
  const args = Object.entries(all).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const redis = {
    port,
    url: `redis://127.0.0.1:${port}`,
    process: undefined as unknown as Launched,
    async start() {
      redis.process = launch("redis-server", args);
      await redis.process.says("Ready to accept connections");
    },
    async stop() {
      await redis.process.kill();
      rmSync(dir, { recursive: true, force: true });
    },
  };
  await redis.start();
  return redis;
}
