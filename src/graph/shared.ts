/** Zeroed integers that other threads can read without a copy. */
export function sharedInts(length: number): Int32Array {
  return new Int32Array(new SharedArrayBuffer(length * Int32Array.BYTES_PER_ELEMENT));
}

/** Zeroed numbers that other threads can read without a copy. */
export function sharedFloats(length: number): Float64Array {
  return new Float64Array(new SharedArrayBuffer(length * Float64Array.BYTES_PER_ELEMENT));
}

/** Copies `values` to the start of `target`, and returns it. */
export function filled<T extends Int32Array | Float64Array>(target: T, values: ArrayLike<number>): T {
  target.set(values);
  return target;
}
