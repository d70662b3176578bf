import type { FileHandle } from "node:fs/promises";

/** Text from more than this would be a large object, which V8 is slower to make and to collect. */
const CHUNK_BYTES = 65_536;
/** Each read is a trip to another thread, which costs as much as copying a chunk. */
const MAX_READ_BYTES = 4 * CHUNK_BYTES;

/** The bytes of a regular file from `position`, read one step ahead. `size` is its size when it was opened. */
export async function* fileChunks(file: FileHandle, position: number, size: number): AsyncGenerator<Buffer, undefined> {
  // One byte more than there should be shows the end without another read. Files under /proc claim a size of 0.
  const readNext = (most: number): Promise<{ buffer: Buffer; bytesRead: number }> => {
    const length = size > position ? Math.min(size - position + 1, most) : CHUNK_BYTES;
    const reading = file.read(Buffer.allocUnsafe(length), 0, length, position);
    // It may fail before it is awaited, or never be.
    reading.catch(() => {});
    return reading;
  };
  for (let reading = readNext(CHUNK_BYTES), ended = false; !ended;) {
    const { buffer, bytesRead } = await reading;
    position += bytesRead;
    ended = bytesRead === 0 || (position === size && bytesRead < buffer.length);
    if (!ended) reading = readNext(MAX_READ_BYTES);
    for (let at = 0; at < bytesRead; at += CHUNK_BYTES)
      yield buffer.subarray(at, Math.min(at + CHUNK_BYTES, bytesRead));
  }
}
