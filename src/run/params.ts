import { copy } from "../codec/copy.js";
import { roughSize } from "../codec/rough-size.js";
import type { Program, Site } from "../flow/program.js";

/** A larger input is most often the job's whole data, and to copy that unasked would double its memory. */
const LARGE_BYTES = 64 * 1024;

/**
 * `context.params()`: a copy of the run's input, since the flow may change the original. A large one is copied when it
 * is first asked for, unless some function declares a context, and so may ask after another has changed it.
 */
export function paramsOf(input: unknown, { sites }: Program): () => unknown {
  let copied: { readonly value: unknown } | undefined;
  const params = (): unknown => (copied ??= { value: copy(input) }).value;
  if (typeof input === "object" && (roughSize(input) <= LARGE_BYTES || sites.some(mayTakeContext))) params();
  return params;
}

/** `length` leaves out a rest parameter, as a wrapper has, and any parameter with a default. */
function mayTakeContext({ behaviour, arrow }: Site): boolean {
  const fn = behaviour?.fn ?? arrow.select;
  return fn !== undefined && (fn.length >= 2 || /^[^(=]*\([^)]*(\.\.\.|=)|\barguments\b/.test(String(fn)));
}
