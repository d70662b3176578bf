import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { run, start, type FlowError, type RunOptions } from "millrace";
import { expect, vi } from "vitest";
import { here } from "./fixtures/parts.js";
import { scratchFolder, type Mode } from "./modes.js";

const script = fileURLToPath(new URL("./fixtures/run-to-the-end.js", import.meta.url));

/** One run in one mode. Steps, wherever they run, write their events to a file that the test and other steps read. */
export async function trialOf(mode: Mode, module: URL) {
  const trace = join(scratchFolder(), "trace");
  writeFileSync(trace, "");
  const options = await mode.options(module);
  const inputWith = (details?: object) => ({ trace, home: here, offloads: mode.offloads, ...details });
  const events = () => readFileSync(trace, "utf8").split("\n").slice(0, -1);
  return {
    options,
    events,
    run: (flow: any, details?: object, more?: RunOptions) =>
      run<any, any>(flow, inputWith(details), { ...options, ...more }),
    start: (flow: any, details?: object, more?: RunOptions) =>
      start<any, any>(flow, inputWith(details), { ...options, ...more }),
    /** Runs an export of the module in a new process, which must exit by itself. See the script for what it gives. */
    async runInProcess(name: string, details?: object, flags: string[] = []) {
      const job = JSON.stringify({ module, name, input: inputWith(details), options });
      const { stdout, stderr } = await promisify(execFile)(process.execPath, [...flags, script, job], {
        timeout: 50_000,
      });
      expect(stderr).toBe("");
      return JSON.parse(stdout);
    },
    note: (event: string) => writeFileSync(trace, `${event}\n`, { flag: "a" }),
    until: (event: string) => vi.waitUntil(() => events().includes(event), { interval: 2, timeout: 30_000 }),
  };
}

export const upTo = (count: number, first = 0) => Array.from({ length: count }, (_, n) => first + n);

export const failureOf = (promise: Promise<unknown>): Promise<FlowError> =>
  promise.then(
    (result) => Promise.reject(new Error("expected a failure", { cause: result })),
    (error) => error,
  );

/** The most that were between an `enter` event and its `leave` at once. */
export function peakOf(events: string[]) {
  let inside = 0;
  const change = (event: string) => Number(event.startsWith("enter")) - Number(event.startsWith("leave"));
  return Math.max(0, ...events.map((event) => (inside += change(event))));
}
