import type { Transferable } from "node:worker_threads";
import { decodeMessage, encodeMessage, type Message } from "../../codec/codec.js";
import { registerErrorClasses } from "../../codec/error-classes.js";
import { ComponentError } from "../component-error.js";

/** A value ready for another thread. The simplest ones need no codec. */
export type Payload = Message | string | number | boolean | undefined;

registerErrorClasses({ ComponentError });

/** Throws a `NotSerializableError` whose path starts with `root`. */
export function pack(value: unknown, root: string): Payload {
  const simple = typeof value === "string" || typeof value === "number" || typeof value === "boolean";
  return simple || value === undefined ? value : encodeMessage(value, root);
}

export function unpack(payload: Payload): unknown {
  return typeof payload === "object" ? decodeMessage(payload) : payload;
}

export function transfersOf(payload: Payload): readonly Transferable[] | undefined {
  return typeof payload === "object" ? payload.transfer : undefined;
}
