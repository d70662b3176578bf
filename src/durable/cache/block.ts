/** A block is a run of entries, each a key, the length of a value, and the value. */

const KEY_BYTES = 16;
const HEADER_BYTES = KEY_BYTES + 4;
/** Large enough to spread SQLite's cost for a row, and small enough to read for the sake of one entry. */
export const BLOCK_BYTES = 8000;

export interface Block {
  /** When its first entry was made, in milliseconds since 1970. */
  readonly time: number;
  readonly data: Buffer;
}

/** A block that is being filled. */
export class OpenBlock implements Block {
  readonly time = Date.now();
  readonly data: Buffer;
  length = 0;
  entries = 0;

  constructor(firstValue: Uint8Array) {
    this.data = Buffer.allocUnsafe(Math.max(BLOCK_BYTES, HEADER_BYTES + firstValue.length));
  }

  hasRoomFor(value: Uint8Array): boolean {
    return this.length + HEADER_BYTES + value.length <= this.data.length;
  }

  /** Returns the entry's offset. */
  append(key: string, value: Uint8Array): number {
    const { data, length: offset } = this;
    for (let index = 0; index < KEY_BYTES; index++) data[offset + index] = key.charCodeAt(index);
    data.writeUInt32LE(value.length, offset + KEY_BYTES);
    data.set(value, offset + HEADER_BYTES);
    this.length += HEADER_BYTES + value.length;
    this.entries++;
    return offset;
  }
}

/** Four bytes of a key as a number, as `readUInt32LE` reads them from a block. */
export function wordOf(key: string, at: number): number {
  return (
    (key.charCodeAt(at) |
      (key.charCodeAt(at + 1) << 8) |
      (key.charCodeAt(at + 2) << 16) |
      (key.charCodeAt(at + 3) << 24)) >>>
    0
  );
}

export function hasKey(data: Buffer, offset: number, key: string): boolean {
  for (let index = 0; index < KEY_BYTES; index++) if (data[offset + index] !== key.charCodeAt(index)) return false;
  return true;
}

/** The offset of the next entry. */
export function endOf(data: Buffer, offset: number): number {
  return offset + HEADER_BYTES + data.readUInt32LE(offset + KEY_BYTES);
}

export function valueAt(data: Buffer, offset: number): Buffer {
  return data.subarray(offset + HEADER_BYTES, endOf(data, offset));
}
