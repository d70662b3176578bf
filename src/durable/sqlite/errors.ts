import { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";

export function notAJournal(path: string): FlowError {
  return new FlowError("JOURNAL_INVALID", `${path} is not a Millrace journal. It was left as it is; name another file`);
}

export function damaged(path: string, detail: string, cause?: unknown): FlowError {
  const advice = "Restore it from a copy, or start afresh with --fresh or another journal";
  return new FlowError("JOURNAL_INVALID", `${path} is damaged (${detail}). ${advice}`, { cause });
}

export function unguarded(path: string): FlowError {
  const message =
    `${path} is in use by a run that has itself opened the journal's files, and cannot be read safely until that ` +
    "ends. Keep the journal out of the folders that the flow reads";
  return new FlowError("JOURNAL_LOCKED", message);
}

/** Whether SQLite threw this code, or one of its extended forms. */
export function hasCode(thrown: unknown, code: string): boolean {
  return String((thrown as { code?: unknown } | undefined)?.code).startsWith(code);
}

/** Turns what SQLite or the file system threw into an error that says what to do. */
export function explain(path: string, cause: unknown): FlowError {
  if (cause instanceof FlowError) return cause;
  if (hasCode(cause, "SQLITE_NOTADB")) return notAJournal(path);
  if (hasCode(cause, "SQLITE_CORRUPT")) return damaged(path, messageOf(cause), cause);
  if (hasCode(cause, "SQLITE_BUSY")) {
    return new FlowError("JOURNAL_LOCKED", `${path} is locked by another program. Close that and try again`, { cause });
  }
  // The driver's own check comes before SQLite's, and has no code.
  if (hasCode(cause, "SQLITE_TOOBIG") || (cause instanceof RangeError && cause.message.endsWith("is too big"))) {
    const advice = "Write a larger one to a file and pass on its name, or mark its step as pure, and resume";
    return new FlowError("JOURNAL_FAILED", `${path} holds values of up to 500 MB. ${advice}`, { cause });
  }
  // SQLite reports a quota or a limit on file size as a failed write.
  const isFull = ["SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "ENOSPC"].some((c) => hasCode(cause, c));
  const message = isFull
    ? `${path} could not be written (${messageOf(cause)}). Its last commit is intact: free some space, and resume`
    : `${path} could not be used as a journal: ${messageOf(cause)}`;
  return new FlowError("JOURNAL_FAILED", message, { cause });
}
