import type { AsyncResource } from "node:async_hooks";
import type { Cache } from "../durable/cache/index.js";
import type { JournalHost } from "../durable/journal/journal.js";
import type { Frame } from "../engine/core/frame.js";
import type { Instance } from "../engine/core/run.js";
import { Execution, type ExecutionHost } from "../engine/execution.js";
import { Monitor } from "../engine/watch/monitor.js";
import { Observers } from "../engine/watch/observers.js";
import { RunWatcher } from "../engine/watch/run-watcher.js";
import type { RunStats } from "../engine/watch/stats.js";
import type { TappableRun } from "../engine/watch/tap.js";
import { asFlowError, FlowError } from "../errors/flow-error.js";
import { messageOf } from "../errors/message.js";
import type { LogEntry } from "../flow/context.js";
import type { Program } from "../flow/program.js";
import { structureOfProgram } from "../flow/structure.js";
import { needsCache, needsRemote, openCache, openRemote, storesOf } from "./adapters.js";
import type { RunOptions } from "./options.js";
import { withReplacements } from "./replace.js";

const DEFAULT_GRACE_MS = 5000;
const NO_OBSERVERS = new Observers([]);

/** What a run and a service both do: wire an execution to its observers, cache and workers, and close all that again. */
export abstract class Lifecycle implements ExecutionHost {
  readonly execution: Execution;
  readonly graceMs: number;
  readonly fakes: ExecutionHost["fakes"];
  /** The flow that is run, with any replacements. */
  protected readonly program: Program;
  protected readonly observers: Observers;
  protected readonly monitor: Monitor | undefined;
  private readonly watcher: RunWatcher;
  private cache: Cache | undefined = undefined;

  constructor(
    /** The flow as the user wrote it, and as workers know it. */
    protected readonly written: Program,
    protected readonly options: RunOptions,
    readonly kind: "run" | "service",
    readonly context: AsyncResource,
    wantsStats: boolean,
    wrap?: (program: Program) => Program,
  ) {
    const { observer, graceMs = DEFAULT_GRACE_MS, journal, replace } = options;
    const replaced = replace && withReplacements(written, replace);
    this.program = replaced?.program ?? written;
    this.fakes = replaced?.fakes;
    this.graceMs = graceMs;
    this.observers = observer === undefined ? NO_OBSERVERS : new Observers([observer].flat());
    const execution = (this.execution = new Execution(wrap ? wrap(this.program) : this.program, this));
    this.monitor =
      wantsStats || journal !== undefined || this.observers.wants("onStart") ? new Monitor(execution) : undefined;
    execution.watcher = this.watcher = new RunWatcher(this.observers, this.monitor);
  }

  abstract params(): unknown;
  abstract frames(): Iterable<Frame>;
  abstract abort(error: FlowError): void;

  log(entry: LogEntry): void {
    this.observers.log(entry);
  }

  onFailure(error: FlowError, input: unknown, handled: boolean): void {
    this.observers.tell("onFailure", { error, input, handled });
  }

  stats(): RunStats {
    return this.monitor!.stats();
  }

  protected get needsAdapters(): boolean {
    const { program, options } = this;
    return options.journal !== undefined || needsCache(program, options) || this.needsRemote;
  }

  protected get needsRemote(): boolean {
    return needsRemote(this.program, this.options) && !this.fakes?.size;
  }

  protected journalHost(onBreak: (error: FlowError) => void): JournalHost {
    // A result that a journal holds and the cache lacks would be paid for again by the next run.
    return { run: this.execution, stats: () => this.stats(), beforeCommit: () => this.cache?.flush(), onBreak };
  }

  /** Opens the cache and the workers, and works out the numeric options. */
  protected async connect(instance: Instance, input: () => unknown): Promise<void> {
    const { execution, options } = this;
    if (needsCache(this.program, options)) this.cache = await openCache(options);
    const stores = this.cache && (await storesOf(this.cache, execution, () => this.params()));
    if (this.needsRemote) execution.remote = await openRemote(execution, this.written, () => this.params(), options);
    execution.configure(instance, input, stores);
  }

  protected announce(): void {
    const { program } = this;
    if (!this.monitor) return;
    const view: TappableRun = {
      name: program.root.address,
      graph: () => structureOfProgram(program),
      stats: () => this.stats(),
      journal: this.options.journal,
      addTap: (tap) => this.watcher.taps.add(tap),
      watchNextFlows: () => this.execution.tallies.forEach((tally) => (tally.nextWatched = 0)),
    };
    this.observers.tell("onStart", view);
  }

  /** Closes the resources and the workers. It is synchronous for a run that has neither. */
  protected disconnect(onError: (error: FlowError) => void): Promise<void> | undefined {
    const { remote } = this.execution;
    const closing = this.execution.close();
    if (!closing && !remote) return undefined;
    return (async () => {
      for (const error of (await closing) ?? []) onError(error);
      await remote?.close().catch((cause) => onError(asFlowError(cause, "WORKER_FAILED")));
    })();
  }

  protected closeCache(onError: (error: FlowError) => void): void {
    const { cache } = this;
    this.cache = undefined;
    try {
      cache?.close();
    } catch (cause) {
      onError(asFlowError(cause, "CACHE_FAILED"));
    }
  }
}

export function cancellation(cause: unknown): FlowError {
  if (cause === undefined) return new FlowError("CANCELLED", "the run was cancelled");
  return new FlowError("CANCELLED", `the run was cancelled: ${messageOf(cause)}`, { cause });
}

export function stateAfter(error: FlowError | undefined): RunStats["state"] {
  return error === undefined ? "done" : error.code === "CANCELLED" ? "cancelled" : "failed";
}
