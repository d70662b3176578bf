import { messageOf } from "../errors/message.js";
import type { JournalReader, JournalSummary } from "../durable/sqlite/reader.js";
import { FailureLog } from "./failure-log.js";
import { describeRun, type Sight, type Subject } from "./subject.js";

const PAGE = 1000;

/** A run in a journal, which another process may be writing, resuming or replacing. */
export class StoredRun implements Subject {
  private last: Sight;
  private sitting = "";
  private failures = new FailureLog();
  private lastFailureId = 0;

  constructor(private readonly journal: JournalReader) {
    this.last = this.read(undefined);
  }

  look(): Sight {
    try {
      return (this.last = this.read(this.last));
    } catch (thrown) {
      return { ...this.last, problem: `This is what the journal last held: ${messageOf(thrown)}` };
    }
  }

  private read(last: Sight | undefined): Sight {
    const summary = this.journal.summary();
    const { graph, input, state, stats, failures } = summary;
    const previous = this.startOverIfResumed(summary) ? undefined : last;
    const run = previous?.run ?? describeRun(graph, input, this.journal.path);
    const failureCount = failures.stored + failures.omitted;
    if (failureCount !== previous?.failureCount) this.readNewFailures();
    const kept = this.failures.all();
    const problem = state === "failed" ? kept.find(({ handled }) => !handled)?.message : undefined;
    return { run, state, stats, problem, failureCount, failures: kept };
  }

  /** A run that resumes forgets the failures that stopped it, and `--fresh` replaces it. */
  private startOverIfResumed({ id, stats }: JournalSummary): boolean {
    const sitting = `${id} ${stats?.earlierMs ?? 0}`;
    if (sitting === this.sitting) return false;
    this.sitting = sitting;
    this.failures = new FailureLog();
    this.lastFailureId = 0;
    return true;
  }

  private readNewFailures(): void {
    for (let rows = PAGE; rows === PAGE;) {
      const page = this.journal.failures({ after: this.lastFailureId, limit: PAGE });
      for (const row of page) this.failures.add(row);
      this.lastFailureId = page.at(-1)?.id ?? this.lastFailureId;
      rows = page.length;
    }
  }
}
