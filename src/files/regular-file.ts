import { stat } from "node:fs/promises";
import { FlowError } from "../index.js";
import type { Input } from "../text/byte-input.js";
import { ioError } from "../text/file-error.js";

/** For `catch`: throws the error again, with the file's name. */
export function failedToRead(name: string): (error: unknown) => never {
  return (error) => {
    throw error instanceof FlowError ? error : ioError("READ_FAILED", name, error);
  };
}

/** The input's path if it is a regular file, which alone can be read twice or out of order. */
export async function regularFile(input: Input): Promise<string | undefined> {
  if (typeof input !== "string" || input === "-") return undefined;
  return (await stat(input).catch(failedToRead(input))).isFile() ? input : undefined;
}
