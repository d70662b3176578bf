import type { FailureText } from "../../engine/watch/failure-text.js";
import type { Database } from "./driver.js";

/** Of handled failures, and again of unhandled ones, so that the first kind cannot crowd out what stopped the run. */
const MAX_STORED = 10_000;

/** Failures as text, for people to read. Resuming does not use them. */
export class FailureTable {
  private readonly stored: number[];

  constructor(private readonly db: Database) {
    this.stored = [0, 1].map((kind) => db.column<number>("SELECT count(*) FROM failures WHERE handled = ?", kind)[0]);
  }

  /** Returns its id, or 0 if it is only counted. `describe` is called only if it is stored. */
  add(handled: boolean, describe: () => FailureText): number {
    const kind = Number(handled);
    this.count(kind, 1);
    if (this.stored[kind] >= MAX_STORED) return 0;
    this.stored[kind]++;
    const { node, code, message, attempts, input, stack } = describe();
    const sql = "INSERT INTO failures VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)";
    return this.db.prepare(sql).run(node, code, message, attempts, input, stack, kind).lastInsertRowid;
  }

  /** A handled failure is about to be retried. */
  forget(id: number): void {
    this.count(1, -1);
    this.stored[1] -= this.db.prepare("DELETE FROM failures WHERE id = ? AND handled = 1").run(id).changes;
  }

  /** A resumed run tries again whatever failed and was not handled. */
  forgetUnhandled(): void {
    this.db.exec("DELETE FROM failures WHERE handled = 0; UPDATE failure_counts SET count = 0 WHERE handled = 0");
    this.stored[0] = 0;
  }

  private count(kind: number, change: number): void {
    this.db.prepare("UPDATE failure_counts SET count = max(count + ?, 0) WHERE handled = ?").run(change, kind);
  }
}
