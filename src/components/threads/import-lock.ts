/**
 * Since 24.14, Node can abort the whole process if a worker is terminated while it scans a CommonJS module for its
 * exports. So a worker's imports, and its end, exclude each other through shared memory.
 */
import { workerData } from "node:worker_threads";
import type { WorkerSetup } from "./protocol.js";

const [IMPORTS, ENDING] = [0, 1];

export function newImportLock(): Int32Array {
  return new Int32Array(new SharedArrayBuffer(8));
}

/** Lets the worker begin no more imports, and says whether it has finished those that it began. */
export function stopImports(lock: Int32Array): boolean {
  Atomics.store(lock, ENDING, 1);
  return Atomics.load(lock, IMPORTS) === 0;
}

/** For a pool's worker. If that is about to be ended, this never settles. */
export async function withImportLock<Exports>(load: () => Promise<Exports>): Promise<Exports> {
  const lock = (workerData as WorkerSetup).importLock;
  Atomics.add(lock, IMPORTS, 1);
  try {
    if (Atomics.load(lock, ENDING) === 0) return await load();
  } finally {
    Atomics.sub(lock, IMPORTS, 1);
  }
  return new Promise(() => {});
}
