/** Ends this thread's commands if it dies with no chance to do so itself, as by SIGKILL. */
import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { ownFile } from "../support/own-file.js";

/**
 * A shell reads lists of process ids from a pipe, which the system closes when this thread ends, and then has the last
 * list killed. It runs in the background of a shell that exits at once, so that no thread has to reap it.
 */
const SCRIPT = '(while read -r line; do pids=$line; done; [ -z "$pids" ] || exec "$0" "$1" $pids) <&3 &';

const pids = new Set<number>();
let pipe: Socket | undefined;

/** Guards a command, which must lead its own process group, until the function that this returns is called. */
export function guard(pid: number): () => void {
  pids.add(pid);
  sendList();
  return () => {
    pids.delete(pid);
    sendList();
  };
}

function sendList(): void {
  try {
    (pipe ??= startGuardian()).write(`${[...pids].join(" ")}\n`);
  } catch {
    // Commands run all the same where it cannot start: in a bundle, or when descriptors have run out.
  }
}

function startGuardian(): Socket {
  const child = spawn("/bin/sh", ["-c", SCRIPT, process.execPath, ownFile("kill-trees.worker.js")], {
    cwd: "/",
    env: { ...process.env, NODE_OPTIONS: "" },
    stdio: ["ignore", "ignore", "ignore", "pipe"],
    detached: true,
  }).on("error", () => {});
  return (child.stdio[3] as Socket).on("error", () => (pipe = undefined)).unref();
}
