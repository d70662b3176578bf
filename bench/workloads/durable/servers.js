// Servers for the peers, each on a free loopback port with its data in the case's temporary folder.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, existsSync, mkdirSync, readdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";

const DEBIAN_POSTGRES = "/usr/lib/postgresql";

export function missingServer() {
  if (spawnSync("redis-server", ["--version"]).error) return "needs redis-server";
  if (spawnSync(postgresProgram("initdb"), ["--version"]).error) return "needs PostgreSQL's initdb and postgres";
}

/** Gives the port. Redis syncs its log each second, so a power cut can lose the last one. */
export async function startRedis({ dir, defer }, appendonly = "yes") {
  const port = await freePort();
  const settings = { bind: "127.0.0.1", port, dir, save: "", appendonly, appendfsync: "everysec" };
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]);
  await serve("redis-server", args, {}, "Ready to accept connections", defer);
  return port;
}

/** Gives a URL. PostgreSQL syncs every commit by default. */
export async function startPostgres({ dir, defer }) {
  const data = join(dir, "postgres");
  mkdirSync(data);
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: idOfPostgres("-u"), gid: idOfPostgres("-g") } : {};
  if (user.uid) {
    chmodSync(dir, 0o711);
    chownSync(data, user.uid, user.gid);
  }
  const options = { ...user, cwd: data };
  execFileSync(postgresProgram("initdb"), ["-D", data, "-U", "bench", "-A", "trust", "--no-sync"], options);
  const port = await freePort();
  const args = ["-D", data, "-h", "127.0.0.1", "-p", String(port), "-k", "", "-c", "lc_messages=C"];
  await serve(postgresProgram("postgres"), args, options, "ready to accept connections", defer);
  return `postgresql://bench@127.0.0.1:${port}/bench`;
}

function idOfPostgres(flag) {
  return Number(execFileSync("id", [flag, "postgres"]));
}

function postgresProgram(name) {
  const [newest] = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES).sort((a, b) => b - a) : [];
  return newest ? join(DEBIAN_POSTGRES, newest, "bin", name) : name;
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

function serve(program, args, options, readyText, defer) {
  const server = spawn(program, args, options);
  const exited = once(server, "exit");
  defer(() => server.kill("SIGINT") && exited);
  return new Promise((resolve, reject) => {
    let log = "";
    const hear = (text) => (log += text).includes(readyText) && resolve();
    server.stdout.on("data", hear);
    server.stderr.on("data", hear);
    exited.then(() => reject(new Error(`${program} stopped:\n${log}`)), reject);
  });
}
