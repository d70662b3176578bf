import { messageOf } from "../errors/message.js";

/** What is wrong with a file. */
export type FileErrorCode =
  | "READ_FAILED"
  | "WRITE_FAILED"
  | "BAD_ENCODING"
  | "BAD_HEADER"
  | "BAD_ROW"
  | "ROW_TOO_LARGE"
  | "BAD_FORMAT"
  | "BAD_VALUE"
  | "TARGET_IN_USE"
  | "TARGET_CHANGED"
  | "WRITER_CHANGED"
  | "PARTIAL_LOST";

/** A file could not be read or written. The message starts with `file:line:`. */
export class FileError extends Error {
  override readonly name: string = "FileError";

  constructor(
    readonly code: FileErrorCode,
    /** The path as it was given, or `stdin` or `stdout`. */
    readonly file: string,
    /** Counted from 1. For a row that spans lines, its first. */
    readonly line: number | undefined,
    problem: string,
    options?: ErrorOptions,
  ) {
    super(`${file}${line === undefined ? "" : `:${line}`}: ${problem}`, options);
  }
}

const SYSTEM_PROBLEMS: Partial<Record<string, string>> = {
  ENOENT: "no such file",
  EISDIR: "it is a folder",
  EACCES: "permission denied",
  ENOSPC: "the disk is full",
  Z_BUF_ERROR: "the gzip data is cut short",
  Z_DATA_ERROR: "it is damaged, or not gzip data",
};

/** The `code` of an error from the operating system, such as `ENOENT`. */
export function systemCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** Names the file that an error from the operating system or zlib is about. */
export function ioError(code: "READ_FAILED" | "WRITE_FAILED", file: string, cause: unknown): FileError {
  if (cause instanceof FileError) return cause;
  const problem = SYSTEM_PROBLEMS[systemCode(cause) ?? ""] ?? messageOf(cause);
  return new FileError(code, file, undefined, `cannot ${code === "READ_FAILED" ? "read" : "write"}: ${problem}`, {
    cause,
  });
}
