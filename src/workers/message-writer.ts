import type { Transferable } from "node:worker_threads";
import { WireWriter } from "../codec/to-wire.js";
import type { CodecMode } from "../codec/types.js";
import type { Cargo } from "../codec/wire.js";

/** The values of one message while it is being put together. */
export class MessageWriter implements Cargo {
  readonly attached: unknown[] = [];
  readonly transfer: Transferable[] = [];
  /** A port can be sent only once, and a call may have to be sent again. */
  readonly refusesPorts = true;
  readonly writer: WireWriter;

  constructor(mode: CodecMode) {
    this.writer = new WireWriter(mode === "thread" ? this : undefined);
  }
}
