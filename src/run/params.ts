import { copy } from "../codec/copy.js";
import { roughSize } from "../codec/rough-size.js";
import type { Program, Site } from "../flow/program.js";

/** A larger input is most often the job's whole data, and to copy that unasked would double its memory. */
const LARGE_BYTES = 64 * 1024;
/** The head of a function whose parameters are names and patterns alone: no default, rest or comment. */
const PLAIN_HEAD = /^[\w$\s]*(\([\w$\s,:[\]{}]*\)\s*(=>|\{)|=>)/;
/** The only other ways to an argument. A bound function or a proxy shows as native code. */
const HIDDEN_ARGUMENTS = /\b(arguments|eval)\b|\[native code\]/;

/**
 * `context.params()`: a copy of the run's input, made before the flow can change the original. The copy of a large
 * one is left out only if no function of the flow can get a context.
 */
export function paramsOf(input: unknown, { sites }: Program): () => unknown {
  let copied: { readonly value: unknown } | undefined;
  const params = (): unknown => (copied ??= { value: copy(input) }).value;
  if (typeof input === "object" && (roughSize(input) <= LARGE_BYTES || !sites.every(ignoresContext))) params();
  return params;
}

/** True only where the grammar proves it, so any other way to write a function costs a copy and nothing else. */
function ignoresContext({ behaviour, arrow }: Site): boolean {
  const fn = behaviour?.fn ?? arrow.select;
  if (fn === undefined) return true;
  const text = Function.prototype.toString.call(fn);
  return fn.length < 2 && PLAIN_HEAD.test(text) && !HIDDEN_ARGUMENTS.test(text);
}
