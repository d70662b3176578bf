import { Packr } from "msgpackr";
import { fromWire } from "./from-wire.js";
import { NotSerializableError } from "./not-serializable.js";
import { MAX_STORED_BYTES, TOO_LARGE_ADVICE, WireWriter } from "./to-wire.js";
import { copyWire, MIN_TRANSFER_BYTES, type Cargo, type Wire } from "./wire.js";

/** An encoded value for another thread. Send it with `port.postMessage(message, message.transfer)`. */
export interface Message extends Cargo {
  readonly bytes: Uint8Array;
}

/** msgpackr's working buffer only grows. After a value larger than this it is swapped for a small one. */
const MAX_KEPT_BYTES = 1024 * 1024;
const WORKING_BYTES = 64 * 1024;

/** Standard MessagePack maps: the fastest form for one small value, and the one that any later release can read. */
const storedFormat = new Packr({ useRecords: false, variableMapSize: true });
/** Names each record's keys once a message, which makes a batch three times as fast to read. */
const batchFormat = new Packr({ useRecords: true, mapsAsObjects: true });
/** In a message with fewer records than this, naming their keys costs more than it saves. */
const BATCH_RECORDS = 48;

/** Bytes to store or to send to another machine. Throws a `NotSerializableError`, whose path starts with `root`. */
export function encode(value: unknown, root = "value"): Uint8Array {
  return packPlain(snapshot(value, root)[1]);
}

export function decode(bytes: Uint8Array): unknown {
  return fromWire(storedFormat.unpack(bytes), []);
}

/** A value as it was at one moment, with a rough size in bytes. Packing many together is cheaper than encoding each. */
export type Snapshot = readonly [size: number, wire: Wire];

/** A writer is reused, as it remembers checked keys. It keeps its last value alive, so one is kept only if that was small. */
let spareWriter: WireWriter | undefined;
const SPARE_WRITER_BYTES = 4096;

/** Throws as {@link encode} does. */
export function snapshot(value: unknown, root = "value"): Snapshot {
  // It is taken out while in use, since a getter in the value may call this function again.
  const writer = spareWriter ?? new WireWriter();
  spareWriter = undefined;
  writer.size = 0;
  const wire = writer.write(value, root);
  if (writer.size < SPARE_WRITER_BYTES) spareWriter = writer;
  if (writer.size > MAX_STORED_BYTES / 3) checkSize(writer.size, wire, root);
  return [writer.size, wire];
}

/**
 * SQLite would refuse a larger value only at the commit, which fails every flow. A rough size can be a third of the
 * true one, since it counts a character as a byte.
 */
function checkSize(roughBytes: number, wire: Wire, root: string): void {
  const bytes = roughBytes > 2 * MAX_STORED_BYTES ? roughBytes : pack(storedFormat, wire).length;
  if (bytes > MAX_STORED_BYTES) throw new NotSerializableError(root, `${Math.ceil(bytes / 1e6)} MB`, TOO_LARGE_ADVICE);
}

/** A new copy of the value, which shares nothing with the snapshot. */
export function revive([, wire]: Snapshot): unknown {
  return fromWire(copyWire(wire), []);
}

/** Bytes to store, for any arrangement of snapshots, arrays and numbers. */
export function packPlain(data: unknown): Uint8Array {
  return Buffer.from(pack(storedFormat, data));
}

export function unpackPlain(bytes: Uint8Array): unknown {
  return storedFormat.unpack(bytes);
}

/** Like {@link encode}, but shared memory and message ports travel beside the bytes. */
export function encodeMessage(value: unknown, root = "value"): Message {
  const cargo: Cargo = { attached: [], transfer: [] };
  const writer = new WireWriter(cargo);
  return packMessage(writer.write(value, root), cargo, writer.records);
}

export function decodeMessage(message: Message): unknown {
  return fromWire(unpackMessage(message), message.attached);
}

/** Packs any arrangement of wire trees and plain data. Trees written one by one share nothing and fail alone. */
export function packMessage(wire: Wire, cargo: Cargo | undefined, records = Infinity): Message {
  const packed = pack(records < BATCH_RECORDS ? storedFormat : batchFormat, wire);
  // msgpackr never writes over what it has returned, so bytes that are not for a thread need no copy.
  if (!cargo) return messageOfBytes(packed);
  const { attached, transfer } = cargo;
  // postMessage copies the whole buffer behind a view, so the bytes get one of their own.
  const bytes = new Uint8Array(packed);
  if (bytes.length >= MIN_TRANSFER_BYTES) transfer.push(bytes.buffer);
  return { bytes, attached, transfer };
}

/** A message with nothing beside its bytes. */
export function messageOfBytes(bytes: Uint8Array): Message {
  return { bytes, attached: [], transfer: [] };
}

export function unpackMessage({ bytes }: Message): Wire {
  return batchFormat.unpack(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength));
}

/** A copy of what was thrown that the codec takes: each part that it would refuse is a short description instead. */
export function portableError(thrown: unknown): unknown {
  return fromWire(new WireWriter().writeLeniently(thrown), []);
}

/** The result is a view of the working buffer. */
function pack(format: Packr, wire: Wire): Uint8Array {
  const bytes = format.pack(wire);
  if (bytes.length > MAX_KEPT_BYTES) format.useBuffer(Buffer.allocUnsafeSlow(WORKING_BYTES));
  return bytes;
}
