import type { MessagePort } from "node:worker_threads";
import type { Message } from "../codec/codec.js";
import { Moved } from "../codec/wire.js";
import type { Component } from "../components/component.js";
import type { FlowIdentity } from "../offload/find-program.js";

/** The events between the coordinator and the component that runs steps on a worker thread. */
export type ToThread = Parcel | { readonly type: "close" };

export type FromThread =
  | Parcel
  | { readonly type: "output"; readonly stream: "stdout" | "stderr"; readonly bytes: Uint8Array }
  | { readonly type: "wants-params" }
  | { readonly type: "ready"; readonly exportsErrors: boolean }
  | { readonly type: "failed"; readonly error: unknown }
  | { readonly type: "closing" }
  | { readonly type: "closed"; readonly errors: readonly unknown[] };

/** A message between the batcher and an executor. */
export interface Parcel extends Pick<Message, "bytes" | "attached"> {
  readonly type: "parcel";
}

/** An event is encoded once more on its way, and this spares the message's large buffers a second copy. */
export function parcelOf({ bytes, attached, transfer }: Message): Parcel {
  const owned = new Set<unknown>(transfer);
  const move = (view: unknown): unknown =>
    owned.has((view as Uint8Array).buffer) ? new Moved(view as Uint8Array) : view;
  return { type: "parcel", bytes, attached: attached.map(move) };
}

export function messageIn({ bytes, attached }: Parcel): Message {
  return { bytes, attached, transfer: [] };
}

export interface ThreadSetup {
  readonly coordinator: Component<FromThread>;
  readonly file: string;
  readonly flow: FlowIdentity;
  readonly board: SharedArrayBuffer;
  /** The run's input comes here when asked for, and `paramsSent` then turns 1. */
  readonly paramsPort: MessagePort;
  readonly paramsSent: Int32Array;
}

/** The encoded input, or else why the codec refused it. */
export interface ParamsAnswer {
  readonly message?: Message;
  readonly refusal?: string;
}
