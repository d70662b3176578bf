import type { MessagePort } from "node:worker_threads";
import type { Message } from "../../codec/codec.js";
import type { Component } from "../../components/component.js";
import type { EncodedEvent } from "../../components/threads/payload.js";
import type { FlowIdentity } from "../find-program.js";

/** The events between the coordinator and the component that runs steps on a worker thread. */
export type ToThread = EncodedEvent | { readonly type: "close" };

export type FromThread =
  | EncodedEvent
  | { readonly type: "output"; readonly stream: "stdout" | "stderr"; readonly bytes: Uint8Array }
  | { readonly type: "wants-params" }
  | { readonly type: "ready"; readonly exportsErrors: boolean }
  | { readonly type: "failed"; readonly error: unknown }
  | { readonly type: "closing" }
  | { readonly type: "closed"; readonly errors: readonly unknown[] };

export interface ThreadSetup {
  readonly coordinator: Component<FromThread>;
  readonly file: string;
  readonly flow: FlowIdentity;
  readonly board: SharedArrayBuffer;
  /** The run's input comes here when asked for. `paramsSent` turns 1 then, or when the run ends. */
  readonly paramsPort: MessagePort;
  readonly paramsSent: Int32Array;
}

/** The encoded input, or else why the codec refused it. */
export interface ParamsAnswer {
  readonly message?: Message;
  readonly refusal?: string;
}
