import { encodeInput } from "../../engine/durable/header.js";
import { Journal } from "../../engine/durable/journal.js";
import type { Execution } from "../../engine/execution.js";
// Teaches the codec to read a stored graph.
import "../../graph/graph.js";
import { explain } from "./errors.js";
import { openStore } from "./open.js";

/** Gives a run its journal: a new one, or the one that it resumes. */
export function startJournal(execution: Execution, input: unknown, path: string, fresh: boolean): Journal {
  // First, so that a run that cannot start discards nothing.
  const inputBytes = encodeInput(execution.program, input);
  const store = openStore(path, fresh);
  try {
    return new Journal(execution, store, inputBytes);
  } catch (thrown) {
    store.close();
    throw explain(path, thrown);
  }
}
