import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { serve, type FlowState, type Runnable, type ServeOptions, type Service } from "millrace";
import { onTestFinished, vi } from "vitest";
import { scratchFolder } from "../conformance/modes.js";

export const HOUR = 3_600_000;
export const upTo = (length: number) => Array.from({ length }, (_, n) => n);
export const fixture = (name: string) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
export const until = <T>(condition: () => T | Promise<T>) => vi.waitUntil(condition, { interval: 2, timeout: 30_000 });
export const failureOf = (work: Promise<unknown>) =>
  work.then(
    (result) => Promise.reject(new Error(`it gave ${JSON.stringify(result)}`)),
    (error) => error,
  );

/** A journal for one test. Each `deploy` closes the service before, and serves a flow from the same file. */
export function site() {
  const folder = scratchFolder();
  const journal = join(folder, "flows.db");
  let current: Service<any, any> | undefined;
  const close = () => current?.close().catch(() => {});
  onTestFinished(close);
  async function deploy(flow: Runnable<any, any>, options: Partial<ServeOptions> = {}) {
    await close();
    return (current = await serve(flow, { journal, observer: { onLog() {} }, ...options }));
  }
  return { folder, journal, deploy };
}

export function reaches(service: Service<any, any>, id: string, state: FlowState) {
  return until(async () => {
    const status = await service.get(id);
    if (status?.state === "failed" && state !== "failed") throw status.error;
    return status?.state === state && status;
  });
}

/** Stops the wall clock until the test ends, and returns a function that sets it. Timers go on as usual. */
export function stopClock(at: number | string = Date.now()) {
  const now = vi.spyOn(Date, "now");
  const set = (time: number | string) => void now.mockReturnValue(new Date(time).getTime());
  onTestFinished(() => now.mockRestore());
  set(at);
  return set;
}

/** A step that holds its flows until it is opened. */
export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  const entered: unknown[] = [];
  onTestFinished(() => open());
  return { open, entered, step: async (value: any) => (entered.push(value), await opened, value) };
}
