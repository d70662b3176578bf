import type { InstanceRecord } from "../../engine/core/recorder.js";
import type { RunStats } from "../../engine/watch/stats.js";
import type { FlowError } from "../../errors/flow-error.js";
import type { Plan } from "../../flow/program.js";
import { explain } from "../sqlite/errors.js";
import { openStore, type Restart } from "../sqlite/open.js";
import type { Store } from "../sqlite/store.js";
import { inputChange, notAccepted, placeRun, unplaceable, warnOfEditedCode } from "./changes.js";
import type { Entry } from "./entry.js";
import type { FlowEntry } from "./flow-entry.js";
import { encodeOrRefuse, writeHeader, type Launch } from "./header.js";
import type { JoinEntry } from "./join-entry.js";
import { Journal, TABLES, type JournalHost, type Progress } from "./journal.js";
import { outlineOf } from "./outline.js";
import { canReopen, reopen } from "./reopen.js";
import type { RetryList } from "./retry-list.js";
import { Versions } from "./versions.js";

export interface RunJournalOptions {
  readonly path: string;
  readonly restart: Restart;
  readonly acceptsChanges: boolean;
  readonly retriesFailed: boolean;
  /** The plan that the run starts with, and its input as it was given. */
  readonly plan: Plan;
  readonly input: unknown;
  readonly launch: Launch | undefined;
}

/** The journal of a run that has one input: a new one, or the one that it resumes. */
export class RunJournal implements InstanceRecord {
  readonly id: string;
  readonly root: FlowEntry;
  readonly journal: Journal;
  /** As the last process left them. */
  readonly earlierStats: RunStats | undefined;
  private readonly scope: JoinEntry;
  private readonly isFinished: boolean;

  /** If this rejects, the file is as it was. */
  static async open(host: JournalHost, options: RunJournalOptions): Promise<RunJournal> {
    // First, so that a run that cannot start discards nothing.
    const input = encodeOrRefuse(options.input, "input", host.run.program.root.address);
    const store = openStore(options.path, options.restart);
    try {
      const opened = new RunJournal(host, store, input, options);
      await opened.checkFiles(host, options);
      return opened;
    } catch (thrown) {
      store.close();
      throw explain(options.path, thrown);
    }
  }

  private constructor(host: JournalHost, store: Store, input: Uint8Array, options: RunJournalOptions) {
    const { run } = host;
    this.id = writeHeader(store, run.program, input, options.launch).id;
    this.earlierStats = store.getMeta<RunStats>("stats");
    const counts = store.getMeta<Progress>("progress")?.counts ?? [];
    const versions = new Versions(store, outlineOf(run.program, options.plan));
    const journal = (this.journal = new Journal(host, store, versions));
    const edit = versions.editFrom(versions.stored);
    const { rows, passed } = edit
      ? placeRun(journal, store.entries.rows(), edit, counts)
      : { rows: store.entries.rows(), passed: [] };
    const changes = [...inputChange(store.getMetaBytes("input"), input), ...passed];
    if (changes.length > 0 && !options.acceptsChanges) throw notAccepted(store.path, changes);
    store.setMetaBytes("input", input);
    if (edit) store.entries.clear();
    const tops = journal.restore(rows, undefined, edit === undefined);
    const top = (role: "flow" | "join"): Entry =>
      tops.find((entry) => entry.role === role) ?? journal.create(undefined, role, 0, 0);
    this.root = top("flow") as FlowEntry;
    this.scope = top("join") as JoinEntry;
    // A retry that was interrupted is only resumed.
    if (options.retriesFailed && !store.getMeta("retrying")) {
      store.setMeta("retrying", reopen(journal, run, this.root, options.acceptsChanges));
    }
    this.checkDueRetries();
    warnOfEditedCode(journal, run);
    this.isFinished = this.earlierStats?.state === "done" && this.root.position === options.plan.sites.at(-1)!.id;
  }

  /** Dispatched flows that failed are tried again on any resume. */
  private checkDueRetries(): void {
    const { journal } = this;
    this.scope.find<RetryList>("retries")?.makeAllDue();
    if (journal.versions.current === 0) return;
    try {
      for (const entry of [...this.root.subtree(), ...this.scope.subtree()]) {
        if (entry.role !== "retries" || (entry as RetryList).due === 0) continue;
        for (const packed of (entry as RetryList).read("all")) journal.placed(packed, "join");
      }
    } catch (thrown) {
      throw unplaceable(journal.store.path, thrown);
    }
  }

  private async checkFiles({ run }: JournalHost, { retriesFailed, acceptsChanges }: RunJournalOptions): Promise<void> {
    const { files, store } = this.journal;
    if (!this.isFinished) {
      if (this.earlierStats?.state === "done" && !acceptsChanges) await files.checkInputs();
      const open = new Set([...this.root.subtree(), ...this.scope.subtree()].map(({ id }) => id));
      return files.replayStreams((collector) => open.has(collector));
    }
    await files.check(store.getMeta("stdout") === true);
    const what = retriesFailed ? "a finished run with no failures to retry" : "a finished run";
    const orRetry = this.keepsFailures ? ", or --retry-failed to run what failed" : "";
    const message = `${store.path} holds ${what}, so nothing runs. Use --again to start a new one${orRetry}`;
    run.log({ level: "warn", node: run.program.root.address, message });
  }

  dispatched(): JoinEntry {
    return this.scope;
  }

  /** The run has succeeded. Once this resolves, that is on disk, though a resumed run would still tidy up. */
  async settle(): Promise<void> {
    if (!this.isFinished) await this.journal.files.settle(this.keepsFailures);
    await this.journal.committed();
  }

  get canRetry(): boolean {
    return canReopen(this.root);
  }

  private get keepsFailures(): boolean {
    return this.root.notes?.beforeLeaving !== undefined;
  }

  /** A finished journal keeps no more than retrying its failures needs. */
  close(error: FlowError | undefined): void {
    const { store } = this.journal;
    this.journal.close(() => {
      store.setMeta("error", error?.message);
      if (error?.code !== "CANCELLED") store.deleteMeta("retrying");
      if (!error && !this.keepsFailures) store.states.clearExcept(TABLES.files);
    });
  }
}
