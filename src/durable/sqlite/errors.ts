import { FlowError } from "../../errors/flow-error.js";
import { messageOf } from "../../errors/message.js";
import { hasSqliteCode, isDiskFull } from "./driver.js";

export function notAJournal(path: string): FlowError {
  return new FlowError("JOURNAL_INVALID", `${path} is not a Millrace journal. It was left as it is; name another file`);
}

export function damaged(path: string, detail: string, cause?: unknown): FlowError {
  const advice = "Restore it from a copy, or start afresh with --fresh or another journal";
  return new FlowError("JOURNAL_INVALID", `${path} is damaged (${detail}). ${advice}`, { cause });
}

export function lockDropped(path: string): FlowError {
  const message =
    `${path} is in use by a run that has itself opened the journal's files, and cannot be read safely until that ` +
    "ends. Keep the journal out of the folders that the flow reads";
  return new FlowError("JOURNAL_LOCKED", message);
}

export function logDeleted(path: string): FlowError {
  const message =
    `${path}-wal has been deleted, as another program does if it opens a journal that the flow has read. Keep the ` +
    "journal out of the folders that the flow reads, and resume";
  return new FlowError("JOURNAL_FAILED", message);
}

/** Turns what SQLite or the file system threw into an error that says what to do. */
export function explain(path: string, cause: unknown): FlowError {
  if (cause instanceof FlowError) return cause;
  if (hasSqliteCode(cause, "NOTADB")) return notAJournal(path);
  if (hasSqliteCode(cause, "CORRUPT")) return damaged(path, messageOf(cause), cause);
  if (hasSqliteCode(cause, "BUSY")) {
    return new FlowError("JOURNAL_LOCKED", `${path} is locked by another program. Close that and try again`, { cause });
  }
  if (hasSqliteCode(cause, "TOOBIG")) {
    const advice = "Write a larger one to a file and pass on its name, or mark its step as pure, and resume";
    return new FlowError("JOURNAL_FAILED", `${path} holds values of up to 500 MB, and 1 GB for one flow. ${advice}`, {
      cause,
    });
  }
  const message = isDiskFull(cause)
    ? `${path} could not be written (${messageOf(cause)}). Its last commit is intact: free some space, and resume`
    : `${path} could not be used as a journal: ${messageOf(cause)}`;
  return new FlowError("JOURNAL_FAILED", message, { cause });
}
