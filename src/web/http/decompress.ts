import { constants } from "node:buffer";
import { promisify } from "node:util";
import type * as Zlib from "node:zlib";
import { WebError } from "../errors.js";

/** Up to this size a body is unpacked sooner than the thread pool could be asked to. */
const SMALL_BYTES = 16 * 1024;
const GZIP_FLAGS = { headerCrc: 2, extra: 4, name: 8, comment: 16 };
const GZIP_TRAILER_BYTES = 8;

const zlib = (): typeof Zlib => process.getBuiltinModule("node:zlib");

/** What zlib gives with `info: true`. `bytesWritten` counts the input that it used. */
interface Unpacked {
  readonly buffer: Buffer;
  readonly engine: { readonly bytesWritten: number };
}

/** The codings of a `Content-Encoding`, in the order in which to undo them. */
export function codingsOf(encoding: string | undefined, url: URL): string[] {
  const codings = encoding?.toLowerCase().match(/\b(?:gzip|br|deflate|zstd|compress)\b/g) ?? [];
  if (codings.length > 2) throw new WebError("BAD_BODY", url, "the body is compressed more than twice");
  return codings.reverse();
}

/** Undoes a `Content-Encoding`. As in browsers, the compressed data must be whole, but not what follows it. */
export async function decodeContent(body: Buffer, encoding: string, url: URL, maxBytes: number): Promise<Buffer> {
  for (const coding of codingsOf(encoding, url)) {
    try {
      if (coding === "br") body = (await unpack("brotliDecompress", body, maxBytes)).buffer;
      else if (isGzip(body)) body = await gunzip(body, maxBytes);
      // Some servers send "deflate" without the zlib header that it should have.
      else body = (await unpack("inflateRaw", body.subarray((body[0] & 0x0f) === 8 ? 2 : 0), maxBytes)).buffer;
    } catch (cause) {
      if ((cause as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE") throw tooLarge(url, maxBytes);
      throw undecodable(url, coding, cause);
    }
  }
  return body;
}

export function isGzip(body: Buffer): boolean {
  return body[0] === 0x1f && body[1] === 0x8b;
}

/** zlib's own reader refuses a missing trailer and stray bytes, or else, if told to be lenient, takes half a body. */
async function gunzip(body: Buffer, maxBytes: number): Promise<Buffer> {
  const members: Buffer[] = [];
  for (let size = 0; isGzip(body); body = body.subarray(GZIP_TRAILER_BYTES)) {
    body = body.subarray(gzipHeaderLength(body));
    const { buffer, engine } = await unpack("inflateRaw", body, maxBytes);
    body = body.subarray(engine.bytesWritten);
    if (body.length >= GZIP_TRAILER_BYTES && body.readUInt32LE() !== zlib().crc32(buffer)) {
      throw new Error("its checksum is wrong");
    }
    members.push(buffer);
    // A member costs about this much even if it is empty, so that millions of those cannot hold up the thread.
    size += Math.max(buffer.length, members.length > 1 ? 1024 : 0);
    if (size > maxBytes) throw Object.assign(new RangeError("too large"), { code: "ERR_BUFFER_TOO_LARGE" });
  }
  return members.length === 1 ? members[0] : Buffer.concat(members);
}

/** RFC 1952, section 2.3. */
function gzipHeaderLength(body: Buffer): number {
  const flags = body[3];
  let length = flags & GZIP_FLAGS.extra ? 12 + body.readUInt16LE(10) : 10;
  if (flags & GZIP_FLAGS.name) length = body.indexOf(0, length) + 1 || body.length;
  if (flags & GZIP_FLAGS.comment) length = body.indexOf(0, length) + 1 || body.length;
  return flags & GZIP_FLAGS.headerCrc ? length + 2 : length;
}

async function unpack(method: "inflateRaw" | "brotliDecompress", body: Buffer, maxBytes: number): Promise<Unpacked> {
  const options = { info: true, maxOutputLength: Math.min(maxBytes, constants.MAX_LENGTH) };
  if (body.length <= SMALL_BYTES) return zlib()[`${method}Sync`](body, options) as unknown as Unpacked;
  return (await promisify<Buffer, object, unknown>(zlib()[method])(body, {
    ...options,
    chunkSize: 65_536,
  })) as Unpacked;
}

export function undecodable(url: URL, coding: string, cause: unknown): WebError {
  return new WebError("BAD_BODY", url, `cannot decompress the body as ${coding}`, { cause });
}

export function tooLarge(url: URL, maxBytes: number): WebError {
  return new WebError("BODY_TOO_LARGE", url, `the body is over ${maxBytes} bytes. To read it, raise maxBytes`);
}
