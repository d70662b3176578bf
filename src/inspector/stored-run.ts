import type { JournalReader, JournalSummary } from "../durable/sqlite/reader.js";
import { safeText } from "../engine/watch/failure-text.js";
import { messageOf } from "../errors/message.js";
import { FailureLog } from "./failure-log.js";
import { ServedFlows } from "./served-flows.js";
import { describeRun, MAX_PROBLEM, type Sight, type Subject } from "./subject.js";

const PAGE = 1000;

/** A run in a journal, which another process may be writing, resuming or replacing. */
export class StoredRun implements Subject {
  flows: ServedFlows | undefined = undefined;
  private last: Sight;
  /** Tells one process's part in a run from the next one's. */
  private process = "";
  private failures = new FailureLog();
  private failuresRead = 0;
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
    const { graph, input, state, stats, error, launch, isService = false, failures } = summary;
    const previous = this.startOverIfChanged(summary) ? undefined : last;
    this.readFailuresUpTo(failures.stored);
    const isStopped = state !== "running" && state !== "done";
    return {
      run: previous?.run ?? describeRun(graph, input, { journal: this.journal.path, isService, isLive: false }),
      state,
      stats,
      problem: error && safeText(error, MAX_PROBLEM),
      resume: isStopped ? launch : undefined,
      failureCount: failures.stored + failures.omitted,
      kindCounts: this.failures.kindCounts,
      failures: this.failures.all(),
      samples: [],
    };
  }

  /** A journal forgets the failures that are tried again, as when its run resumes, and `--fresh` replaces it all. */
  private startOverIfChanged({ id, stats, failures, isService }: JournalSummary): boolean {
    const process = `${id} ${stats?.earlierMs ?? 0}`;
    if (process === this.process && failures.stored >= this.failuresRead) return false;
    this.process = process;
    this.failures = new FailureLog();
    this.failuresRead = this.lastFailureId = 0;
    this.flows = isService ? new ServedFlows(this.journal) : undefined;
    return true;
  }

  private readFailuresUpTo(count: number): void {
    while (this.failuresRead < count) {
      const page = this.journal.failures({
        after: this.lastFailureId,
        limit: Math.min(count - this.failuresRead, PAGE),
      });
      if (page.length === 0) return;
      for (const row of page) this.failures.add(row, row.handled, () => row);
      this.failuresRead += page.length;
      this.lastFailureId = page.at(-1)!.id;
    }
  }
}
