import { open, type FileHandle } from "node:fs/promises";
import { Queue } from "../support/queue.js";

/** Well below the usual limit of 256 or 1,024 descriptors for a process, and enough to keep a disk busy. */
const MAX_OPEN = 32;

let opened = 0;
const waiting = new Queue<() => void>();

/** Opens a file for the length of one action, so that any number of files can be in the course of being written. */
export async function withFile<Result>(
  path: string,
  flags: string | number,
  action: (handle: FileHandle) => Promise<Result>,
  mode?: number,
): Promise<Result> {
  if (opened < MAX_OPEN) opened++;
  else await new Promise<void>((resolve) => waiting.push(resolve));
  try {
    const handle = await open(path, flags, mode);
    return await action(handle).finally(() => handle.close());
  } finally {
    if (waiting.size > 0) waiting.shift()!();
    else opened--;
  }
}
