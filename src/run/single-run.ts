import { AsyncResource } from "node:async_hooks";
import type { Launch } from "../durable/journal/header.js";
import type { RunJournal } from "../durable/journal/run-journal.js";
import { validate } from "../engine/arrows/input.js";
import type { Outcome } from "../engine/arrows/root.js";
import type { Frame } from "../engine/core/frame.js";
import { FlowInstance, type InstanceListener } from "../engine/instance.js";
import { combine } from "../errors/combine.js";
import { asFlowError, FlowError } from "../errors/flow-error.js";
import { check, checkAddressesFit } from "../flow/check.js";
import type { Plan, Program } from "../flow/program.js";
import { andThen, type Awaitable } from "../support/thenable.js";
import { runGuard } from "../workers/run-guard.js";
import { learnErrorClasses } from "./adapters.js";
import { cancellation, Lifecycle, stateAfter } from "./lifecycle.js";
import { checkRunOptions, type RunOptions } from "./options.js";
import { paramsOf } from "./params.js";

/** What to run: a program on one input, or in the join that `stream` wraps around it. */
export interface RunRequest {
  readonly program: Program;
  readonly input?: unknown;
  readonly stream?: { readonly inputs: unknown; readonly wrap: (program: Program) => Program };
  /** By default, the one that is current when the run is made. */
  readonly context?: AsyncResource;
  readonly launch?: Launch;
}

/** The life of one run: checks it, opens what it needs, runs it, and closes everything, however it ends. */
export class SingleRun extends Lifecycle implements InstanceListener {
  /** Hears the root flow's outcome as soon as it is final, if dispatched flows may go on after it. */
  onEarlyResult: ((outcome: Outcome) => void) | undefined = undefined;
  private readonly instance: FlowInstance;
  private journal: RunJournal | undefined = undefined;
  private outcome: Outcome | undefined = undefined;
  private rootInput: unknown = undefined;
  private getParams: (() => unknown) | undefined = undefined;
  private cancelled = false;
  private hasUnhandledFailure = false;
  private ended: (() => void) | undefined = undefined;

  constructor(
    private readonly request: RunRequest,
    options: RunOptions,
    wantsStats: boolean,
  ) {
    super(
      request.program,
      checkRunOptions(options),
      "run",
      request.context ?? new AsyncResource("millrace"),
      wantsStats,
      request.stream?.wrap,
    );
    this.instance = new FlowInstance(this.execution, this.params.bind(this), this);
  }

  /** Once it has succeeded: whether `retryFailed` would run anything. */
  get canRetry(): boolean {
    return this.journal?.canRetry ?? false;
  }

  params(): unknown {
    return this.getParams?.();
  }

  frames(): Iterable<Frame> {
    return this.instance.frames();
  }

  abort(error: FlowError): void {
    this.instance.abort(error);
  }

  cancel(cause?: unknown): void {
    if (this.cancelled) return;
    this.cancelled = true;
    this.abort(cancellation(cause));
  }

  override onFailure(error: FlowError, input: unknown, handled: boolean): void {
    this.hasUnhandledFailure ||= !handled;
    super.onFailure(error, input, handled);
  }

  /** What stops a run need not have begun at a node, as with `NO_RESULT`. Lists of failures must have it all the same. */
  private reportIfUnreported(error: FlowError): void {
    if (!this.hasUnhandledFailure && error.code !== "CANCELLED") this.execution.reportFailure(error, undefined, false);
  }

  /** Gives the result once every flow has ended and everything is closed. */
  async run(): Promise<unknown> {
    const { errors } = this.instance;
    const { signal } = this.options;
    if (runGuard.holdsBack?.(this.written, this.needsRemote)) return new Promise(() => {});
    const onAbort = (): void => this.cancel(signal!.reason);
    const onError = (error: FlowError): void => void errors.add(error);
    if (signal?.aborted) onAbort();
    else signal?.addEventListener("abort", onAbort);
    try {
      check(this.written);
      // This lets the caller of `start` have its handle before any step runs.
      await Promise.resolve();
      const opening = this.prepare();
      if (opening) await opening;
    } catch (cause) {
      // Only a user's schema throws anything but a FlowError here.
      onError(asFlowError(cause, "INVALID_INPUT"));
    }
    if (errors.size === 0) await this.execute();
    signal?.removeEventListener("abort", onAbort);
    const closing = this.disconnect(onError);
    if (closing) await closing;
    if (errors.size === 0 && this.needsAdapters)
      await this.settle().catch((cause) => onError(asFlowError(cause, "JOURNAL_FAILED")));
    this.closeCache(onError);
    const first = errors.size > 0 ? [...errors][0] : undefined;
    if (first && this.ended) this.reportIfUnreported(first);
    this.monitor?.stop(stateAfter(first));
    this.journal?.close(first);
    const error = errors.size > 0 ? combine([...errors], this.instance.omittedErrors) : undefined;
    if (this.observers.wants("onEnd")) await this.observers.end(error);
    if (error) throw error;
    return (this.outcome as { value: unknown }).value;
  }

  private get plan(): Plan {
    return this.request.stream ? this.execution.program.sites.at(-1)!.plan : this.program.root;
  }

  /** Synchronous for a run that opens nothing, since a program may make very many of those. */
  private prepare(): Awaitable<void> {
    const { root, signalled } = this.program;
    const { input, stream } = this.request;
    const { schema } = root.definition;
    if (signalled) {
      throw new FlowError("INVALID_FLOW", "waitFor needs a service to send it signals. Run this flow with serve", {
        node: signalled.address,
      });
    }
    if (schema === undefined || stream) return this.open(input);
    return andThen(validate(schema, input, root.address), (checked) => this.open(checked.input));
  }

  private open(rootInput: unknown): Awaitable<void> {
    this.rootInput = rootInput;
    this.getParams = paramsOf(rootInput, this.program);
    if (this.instance.errors.size > 0) return;
    if (this.needsAdapters) return this.openAdapters();
    this.execution.configure(this.instance, () => rootInput);
  }

  private async openAdapters(): Promise<void> {
    checkAddressesFit(this.program);
    if (this.options.journal !== undefined) await this.openJournal(this.options.journal);
    await this.connect(this.instance, () => this.rootInput);
    this.journal?.journal.start();
  }

  private async openJournal(path: string): Promise<void> {
    const { options, instance, request } = this;
    const { RunJournal } = await import("../durable/journal/run-journal.js");
    await learnErrorClasses(this.written, options);
    const onBreak = (error: FlowError): void => {
      instance.errors.add(error);
      this.abort(error);
    };
    const journal = (this.journal = await RunJournal.open(this.journalHost(onBreak), {
      path,
      restart: options.fresh ? "fresh" : options.again ? "again" : undefined,
      acceptsChanges: options.acceptChanges === true,
      retriesFailed: options.retryFailed === true,
      plan: this.plan,
      launch: request.launch,
      input: Array.isArray(request.stream?.inputs) ? request.stream.inputs : request.input,
    }));
    instance.record = journal;
    this.execution.recorder = journal.journal;
    this.monitor!.continueFrom(journal.journal.counts.settled, journal.earlierStats);
  }

  private execute(): Promise<void> {
    this.announce();
    return new Promise((resolve) => {
      this.ended = resolve;
      if (this.instance.errors.size === 0) this.instance.begin(this.plan, this.rootInput);
      else resolve();
    });
  }

  /** Keys are remembered only once success is on disk, and before the journal forgets them. */
  private async settle(): Promise<void> {
    await this.journal?.settle();
    if (this.instance.errors.size === 0) this.execution.nodes.rememberKeys();
  }

  onResult(outcome: Outcome): void {
    const journal = this.journal?.journal;
    this.outcome = outcome;
    if (!this.instance.scope) return;
    if (!journal) return this.onEarlyResult?.(outcome);
    // If the commit fails, the end of the run reports that in place of the result.
    journal.afterCommit(() => journal.isIntact && this.onEarlyResult?.(outcome));
  }

  onEnd(): void {
    this.ended!();
  }
}
