import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { BasicComponent, type ThreadPoolOptions, ThreadPoolScheduler } from "millrace/components";
import { onTestFinished } from "vitest";

export const parts = new URL("./fixtures/parts.js", import.meta.url);

export class Inbox extends BasicComponent {
  events: any[] = [];
  override processEvent(event: unknown) {
    this.events.push(event);
  }
}

export const range = (length: number) => Array.from({ length }, (_, n) => n);
export const sharedCells = (length: number) => new Int32Array(new SharedArrayBuffer(4 * length));

export function newPool(options: ThreadPoolOptions = {}) {
  const pool = new ThreadPoolScheduler({ threads: 2, ...options });
  onTestFinished(() => pool.cleanup());
  return pool;
}

export function startedPool(options?: ThreadPoolOptions) {
  const pool = newPool(options);
  pool.start();
  return pool;
}

/** Runs a program in its own process, which has to end by itself. */
export async function runProgram(body: string) {
  const source = `import * as lib from "millrace/components"; const parts = ${JSON.stringify(parts)}; ${body}`;
  const args = ["--expose-gc", "--input-type=module", "-e", source];
  return (await promisify(execFile)(process.execPath, args, { timeout: 40_000 })).stdout;
}
