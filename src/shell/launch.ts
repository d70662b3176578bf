import type { spawn as nodeSpawn } from "node:child_process";
import { statSync } from "node:fs";
import { Readable } from "node:stream";
import { orUndefined } from "../support/or-undefined.js";
import { requireDependency } from "../support/own-file.js";
import type { CommandDetails } from "./command.js";
import { HAS_GROUPS } from "./process-tree.js";

/** Node's own `spawn`, which also finds and quotes for such programs as `npm.cmd` on Windows. */
const spawn = requireDependency<typeof nodeSpawn>("cross-spawn");

/** Exactly one of these is set. */
export interface Outcome {
  readonly exitCode?: number;
  readonly signal?: string;
  readonly whyNotStarted?: string;
}

/** A process, or what stands for one that did not start. */
export interface Launched {
  readonly pid: number | undefined;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Once it has exited and its output is closed. Never rejects. */
  readonly outcome: Promise<Outcome>;
}

/** Node throws some failures to start and emits others, and gives no streams when it is out of descriptors. */
export function launch(details: CommandDetails): Launched {
  const { command, args = [], cwd, env, input } = details;
  let child: ReturnType<typeof spawn> | undefined;
  const outcome = new Promise<Outcome>((resolve, reject) => {
    child = spawn(command, args, {
      cwd,
      env: env && { ...process.env, ...env },
      stdio: [input === undefined ? "ignore" : "pipe", "pipe", "pipe"],
      detached: HAS_GROUPS,
      windowsHide: true,
    });
    child.on("error", reject);
    child.on("close", (exitCode, signal) => resolve(signal ? { signal } : { exitCode: exitCode! }));
    // A program need not read all its input.
    child.stdin?.on("error", () => {}).end(input);
  }).catch((error: NodeJS.ErrnoException) => ({ whyNotStarted: whyNotStarted(error, details) }));
  const { pid, stdout, stderr } = child ?? {};
  return { pid, stdout: stdout ?? Readable.from([]), stderr: stderr ?? Readable.from([]), outcome };
}

function whyNotStarted({ code }: NodeJS.ErrnoException, { command, cwd }: CommandDetails): string {
  if (cwd !== undefined && !orUndefined(() => statSync(cwd).isDirectory())) return `its cwd, ${cwd}, is not a folder`;
  if (code === "EACCES") return "it is not executable";
  if (code === "E2BIG") return "its arguments are too long. Give them as input, or a few at a time";
  if (code === "EMFILE") return "too many files are open. Give the step a concurrency";
  if (code !== "ENOENT") return code ?? "the system refused";
  return `no such program${command.includes(" ") ? ". Give each argument on its own: no shell splits them up" : ""}`;
}
