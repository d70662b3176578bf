const LARGE_BYTES = 1 << 16;

/**
 * V8 does not count shared memory when it decides to collect garbage, so a loop that makes little else would grow
 * without bound. An ordinary buffer of the same size, never touched and so never resident, is counted in its place.
 */
export function sharedMemory(bytes: number): SharedArrayBuffer {
  if (bytes >= LARGE_BYTES) Buffer.allocUnsafeSlow(bytes);
  return new SharedArrayBuffer(bytes);
}

/** Zeroed integers that other threads can read without a copy. */
export function sharedInts(length: number): Int32Array {
  return new Int32Array(sharedMemory(length * Int32Array.BYTES_PER_ELEMENT));
}

/** Zeroed numbers that other threads can read without a copy. */
export function sharedFloats(length: number): Float64Array {
  return new Float64Array(sharedMemory(length * Float64Array.BYTES_PER_ELEMENT));
}

/** Copies `values` to the start of `target`, and returns it. */
export function filled<T extends Int32Array | Float64Array>(target: T, values: ArrayLike<number>): T {
  target.set(values);
  return target;
}
