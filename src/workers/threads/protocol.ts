/** What the coordinator and a thread that runs offloaded steps say to each other. A run is known there by its link's id. */
import type { MessagePort } from "node:worker_threads";
import type { Message } from "../../codec/codec.js";
import type { FlowIdentity } from "../find-program.js";

export interface ThreadSetup {
  readonly port: MessagePort;
  readonly heartbeat: Float64Array<SharedArrayBuffer>;
  /** The thread blocks on `paramsSent` while it waits for a `ParamsAnswer` on this port. */
  readonly paramsPort: MessagePort;
  readonly paramsSent: Int32Array;
}

/** A flow, and where to find it. */
export interface FlowSource {
  /** The same for all runs of the flow. */
  readonly key: string;
  readonly file: string;
  readonly identity: FlowIdentity;
}

/** A message of the balancer or of an executor. Arrays cost less to post than objects. */
export type Traffic = readonly [link: number, bytes: Uint8Array, attached: unknown[], usesResources?: boolean];

export interface OpenRequest {
  readonly type: "open";
  readonly link: number;
  readonly board: SharedArrayBuffer;
  /** Only the key if the thread has loaded the flow already, and then no `"ready"` follows. */
  readonly flow: FlowSource | string;
}

export type ToThread = OpenRequest | { readonly type: "close"; readonly link: number };

export type LinkEvent = { readonly link: number } & (
  | { readonly type: "ready"; readonly exportsErrors: boolean }
  | { readonly type: "failed"; readonly error: Message }
  | { readonly type: "wants-params" | "closing" }
  | { readonly type: "closed"; readonly errors: readonly Message[] }
);

export type FromThread =
  LinkEvent | { readonly type: "output"; readonly stream: "stdout" | "stderr"; readonly bytes: Uint8Array };

/** The encoded input, or why the codec refused it. Neither, if the run has ended. */
export interface ParamsAnswer {
  readonly message?: Message;
  readonly refusal?: string;
}
