import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { orUndefined } from "../support/or-undefined.js";

interface Process {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
}

const POLL_MS = 20;
/** A process that waits on a device may outlast even SIGKILL. */
const GIVE_UP_MS = 1000;

/** Whether a command can lead a process group of its own, which its descendants stay in even if orphaned. */
export const HAS_GROUPS = process.platform !== "win32";

/** A command's process and all that it started. */
export class ProcessTree {
  /** The command's own group, and any that its descendants have made. */
  private readonly groups: Set<number>;

  constructor(readonly pid: number) {
    this.groups = new Set([pid]);
  }

  /** Asks the processes to end, kills those that have not after `killAfterMs`, and resolves once none is left. */
  async end(killAfterMs: number): Promise<void> {
    if (!HAS_GROUPS) return this.kill();
    this.send("SIGTERM");
    if (await this.goneWithin(killAfterMs)) return;
    this.kill();
    await this.goneWithin(GIVE_UP_MS);
  }

  /** Synchronous, so that it can be this process's last act. */
  kill(): void {
    if (HAS_GROUPS) this.send("SIGKILL");
    else spawnSync("taskkill", ["/pid", String(this.pid), "/t", "/f"], { windowsHide: true });
  }

  private send(signal: NodeJS.Signals): void {
    if (this.isRunning()) for (const group of this.groups) signalGroup(group, signal);
  }

  private async goneWithin(ms: number): Promise<boolean> {
    for (const due = performance.now() + ms; this.isRunning(); await sleep(POLL_MS)) {
      if (performance.now() >= due) return false;
    }
    return true;
  }

  /** Takes in the groups of descendants, and returns whether any process of the tree is running. */
  private isRunning(): boolean {
    const { groups } = this;
    // An empty group's number may be given to a stranger.
    for (const group of groups) if (!signalGroup(group, 0)) groups.delete(group);
    if (groups.size === 0) return false;
    const running = listProcesses();
    if (running.length === 0) return true;
    const members = new Set<number>();
    for (let known = -1; known < members.size;) {
      known = members.size;
      for (const { pid, parent, group } of running) {
        if (!groups.has(group) && !members.has(parent)) continue;
        members.add(pid);
        groups.add(group);
      }
    }
    return members.size > 0;
  }
}

function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  return orUndefined(() => process.kill(-group, signal)) ?? false;
}

/** Leaves out zombies, which in a container may never be reaped. Small images have no `ps`, and macOS no `/proc`. */
function listProcesses(): Process[] {
  const rows = existsSync("/proc/self/stat")
    ? readdirSync("/proc").flatMap(procRow)
    : (spawnSync("ps", ["-A", "-o", "pid=,state=,ppid=,pgid="], { encoding: "utf8" }).stdout ?? "").split("\n");
  return rows
    .map((row) => row.trim().split(/\s+/, 4))
    .filter(([, state]) => state !== undefined && !state.startsWith("Z"))
    .map(([pid, , parent, group]) => ({ pid: Number(pid), parent: Number(parent), group: Number(group) }));
}

function procRow(name: string): string[] {
  if (!/^\d+$/.test(name)) return [];
  return orUndefined(() => [readFileSync(`/proc/${name}/stat`, "latin1").replace(/\(.*\)/s, "")]) ?? [];
}
