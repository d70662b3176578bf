import { pipeline } from "node:stream";
import { promisify } from "node:util";
import zlib from "node:zlib";

/** All that a {@link GzipEncoder} needs to carry on. */
export interface GzipState {
  readonly length: number;
  readonly crc: number;
  /** The bytes that do not yet fill a block, in base64. */
  readonly tail: string;
}

const BLOCK_BYTES = 65_536;
/** Deflate, with no name, time or system. */
const HEADER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255]);
const deflateRaw = promisify(zlib.deflateRaw);

export function isGzip(path: string): boolean {
  return /\.gz$/i.test(path);
}

/** Decompresses the chunks that `next` gives. zlib stops silently at a zero byte after a member, so data beyond is refused. */
export async function* gunzip(next: () => Promise<Buffer | undefined>): AsyncGenerator<Buffer, undefined> {
  let length = 0;
  let lengthWithoutPadding = 0;
  const measure = (chunk: Buffer): Buffer => {
    const last = chunk.findLastIndex((byte) => byte !== 0);
    if (last >= 0) lengthWithoutPadding = length + last + 1;
    length += chunk.length;
    return chunk;
  };
  async function* chunks(): AsyncGenerator<Buffer> {
    for (let chunk; (chunk = await next());) yield measure(chunk);
  }
  const inflater = zlib.createGunzip({ chunkSize: BLOCK_BYTES });
  yield* pipeline(chunks, inflater, () => {}) as AsyncIterable<Buffer>;
  for (let chunk; (chunk = await next());) measure(chunk);
  if (lengthWithoutPadding > inflater.bytesWritten)
    throw new Error("it is damaged: there is more after the end of the gzip data");
}

/**
 * Gzip that can be resumed, which zlib's own stream cannot. Blocks of a fixed size are deflated each on its own, so
 * the output depends on the content alone, and not on when it was flushed or interrupted.
 */
export class GzipEncoder {
  private length: number;
  private crc: number;
  private tail: Buffer;

  constructor({ length, crc, tail }: GzipState = { length: 0, crc: 0, tail: "" }) {
    this.length = length;
    this.crc = crc;
    this.tail = Buffer.from(tail, "base64");
  }

  /** Compresses whole blocks and keeps the rest; with `last`, ends the file. */
  async encode(bytes: Buffer, last: boolean): Promise<Buffer> {
    const all = Buffer.concat([this.tail, bytes]);
    const whole = all.length - (all.length % BLOCK_BYTES);
    const header = this.length === 0 && (whole > 0 || last) ? [HEADER] : [];
    const blocks: Promise<Buffer>[] = [];
    for (let start = 0; start < whole; start += BLOCK_BYTES) {
      blocks.push(this.deflate(all.subarray(start, start + BLOCK_BYTES), zlib.constants.Z_SYNC_FLUSH));
    }
    this.tail = all.subarray(whole);
    if (last) blocks.push(this.deflate(this.tail, zlib.constants.Z_FINISH));
    return Buffer.concat([...header, ...(await Promise.all(blocks)), ...(last ? [this.trailer()] : [])]);
  }

  state(): GzipState {
    return { length: this.length, crc: this.crc, tail: this.tail.toString("base64") };
  }

  private deflate(block: Buffer, finishFlush: number): Promise<Buffer> {
    this.length += block.length;
    this.crc = extendCrc(this.crc, block);
    return deflateRaw(block, { finishFlush, chunkSize: BLOCK_BYTES });
  }

  private trailer(): Buffer {
    const trailer = Buffer.alloc(8);
    trailer.writeUInt32LE(this.crc, 0);
    trailer.writeUInt32LE(this.length % 2 ** 32, 4);
    return trailer;
  }
}

/** The CRC-32 of earlier bytes followed by these. */
export function extendCrc(crc: number, bytes: Uint8Array): number {
  // Given an empty buffer with no memory behind it, zlib starts again from 0.
  return bytes.length === 0 ? crc : zlib.crc32(bytes, crc);
}
