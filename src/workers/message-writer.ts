import { packMessage, type Message } from "../codec/codec.js";
import { WireWriter } from "../codec/to-wire.js";
import type { CodecMode } from "../codec/types.js";
import type { Cargo, Wire } from "../codec/wire.js";

/** The values of one message while it is being put together. */
export class MessageWriter {
  readonly writer: WireWriter;
  private readonly cargo: Cargo | undefined;

  /** `isPackedAtOnce` spares a copy of bytes, if no user's code can change them before `pack`. */
  constructor(mode: CodecMode, isPackedAtOnce = false) {
    // A port can be sent only once, and a call may have to be sent again.
    this.cargo = mode === "thread" ? { attached: [], transfer: [], refusesPorts: true } : undefined;
    this.writer = new WireWriter(this.cargo, isPackedAtOnce);
  }

  pack(wire: Wire): Message {
    return packMessage(wire, this.cargo, this.writer.records);
  }
}
