import { spawn } from "node:child_process";
import { resolve } from "node:path";
import { onTestFinished } from "vitest";

export { scratch } from "../offload/scratch.js";

export const CLI = resolve(import.meta.dirname, "../../dist/cli.js");
export const PRELUDE = `import { flow, node, count, resource } from "millrace"; const sleep = (ms) => new Promise((r) => setTimeout(r, ms));`;

/** Starts a program, which is killed if it outlives the test. */
export function launch(cwd: string, command: string, args: string[], env: Record<string, string> = {}) {
  const child = spawn(command, args, { cwd, env: { ...process.env, MILLRACE_CLUSTER: "", ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  }
  const ended = new Promise<{ code: number | null; stdout: string; stderr: string }>((done) =>
    child.on("close", (code) => done({ code, ...output })),
  );
  const said = (text: string) =>
    new Promise<void>((done) => {
      const look = () => output.stderr.includes(text) && done();
      child.stderr.on("data", look);
      look();
    });
  return { child, ended, said };
}

export function startMillrace(cwd: string, ...args: string[]) {
  return launch(cwd, process.execPath, [CLI, ...args]);
}

export function millrace(cwd: string, ...args: string[]) {
  return startMillrace(cwd, ...args).ended;
}

/** A flow file whose first line is the prelude, so that `body` starts on line 2. */
export function flowFile(body: string) {
  return { "f.ts": `${PRELUDE}\n${body}\n` };
}
