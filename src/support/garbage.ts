import { orUndefined } from "./or-undefined.js";

/** With less than this, even four times as much does no harm. */
const MIN_BYTES = 96 * 1024 * 1024;

/**
 * Says that about this much has just become garbage. V8 lets a heap grow to four times what was alive at its last full
 * collection, so a backlog goes on costing memory long after it has gone. If it was most of the heap, this collects now,
 * which costs little, since little is alive.
 */
export function noteGarbage(bytes: number): void {
  if (bytes < MIN_BYTES) return;
  const v8 = process.getBuiltinModule("node:v8");
  if (2 * bytes < v8.getHeapStatistics().used_heap_size) return;
  if (globalThis.gc) return globalThis.gc();
  // Only contexts that are made while the flag is set have the function. A process may forbid that, and loses only memory.
  orUndefined(() => {
    v8.setFlagsFromString("--expose-gc");
    try {
      process.getBuiltinModule("node:vm").runInNewContext("gc()");
    } finally {
      v8.setFlagsFromString("--no-expose-gc");
    }
  });
}
