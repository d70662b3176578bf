import type { Transferable } from "node:worker_threads";
import { decodeMessage, encodeMessage, messageOfBytes, type Message } from "../../codec/codec.js";
import { registerErrorClasses } from "../../codec/error-classes.js";
import { ComponentError } from "../component-error.js";

/** An event that its sender has encoded already. It is sent once, and arrives as it is, without being encoded again. */
export class EncodedEvent {
  readonly type = "encoded";

  constructor(readonly message: Message) {}
}

/** A value ready for another thread. The simplest ones need no codec, and bare bytes are an encoded event with no cargo. */
export type Payload = (Message & { readonly isEncoded?: true }) | Uint8Array | string | number | boolean | undefined;

registerErrorClasses({ ComponentError });

/** Throws a `NotSerializableError` whose path starts with `root`. */
export function pack(value: unknown, root: string): Payload {
  if (value instanceof EncodedEvent) {
    const { message } = value;
    return message.attached.length + message.transfer.length === 0 ? message.bytes : { ...message, isEncoded: true };
  }
  const simple = typeof value === "string" || typeof value === "number" || typeof value === "boolean";
  return simple || value === undefined ? value : encodeMessage(value, root);
}

export function unpack(payload: Payload): unknown {
  if (typeof payload !== "object") return payload;
  if (payload instanceof Uint8Array) return new EncodedEvent(messageOfBytes(payload));
  return payload.isEncoded ? new EncodedEvent(payload) : decodeMessage(payload);
}

export function transfersOf(payload: Payload): readonly Transferable[] | undefined {
  return typeof payload === "object" && "transfer" in payload ? payload.transfer : undefined;
}
