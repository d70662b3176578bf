import { constants } from "node:buffer";
import { promisify } from "node:util";
import { WebError } from "../errors.js";

/** Up to this size a body is unpacked sooner than the thread pool could be asked to. */
const SMALL_BYTES = 16 * 1024;

/** Undoes a `Content-Encoding`. */
export async function decodeContent(body: Buffer, encoding: string, url: URL, maxBytes: number): Promise<Buffer> {
  const codings = encoding.toLowerCase().match(/\b(?:gzip|br|deflate|zstd|compress)\b/g) ?? [];
  if (codings.length > 2) throw new WebError("BAD_BODY", url, "the body is compressed more than twice");
  for (const coding of codings.reverse()) body = await decompress(body, coding, url, maxBytes);
  return body;
}

export async function decompress(body: Buffer, coding: string, url: URL, maxBytes: number): Promise<Buffer> {
  const zlib = process.getBuiltinModule("node:zlib");
  // Some servers send "deflate" without the zlib header that it should have.
  const isRaw = coding === "deflate" && (body[0] & 0x0f) !== 8;
  const method = coding === "br" ? "brotliDecompress" : isRaw ? "inflateRaw" : "unzip";
  const limit = { maxOutputLength: Math.min(maxBytes, constants.MAX_LENGTH) };
  try {
    if (body.length <= SMALL_BYTES) return zlib[`${method}Sync`](body, limit);
    return await promisify<Buffer, object, Buffer>(zlib[method])(body, { ...limit, chunkSize: 65_536 });
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE") throw tooLarge(url, maxBytes);
    throw new WebError("BAD_BODY", url, `cannot decompress the body as ${coding}`, { cause });
  }
}

export function tooLarge(url: URL, maxBytes: number): WebError {
  return new WebError("BODY_TOO_LARGE", url, `the body is over ${maxBytes} bytes. To read it, raise maxBytes`);
}
