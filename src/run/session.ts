import { validate } from "../engine/arrows/input.js";
import { Execution, type ExecutionListener, type Outcome } from "../engine/execution.js";
import { Audience } from "../engine/watch/audience.js";
import { Monitor } from "../engine/watch/monitor.js";
import type { RunStats } from "../engine/watch/stats.js";
import { combine } from "../errors/combine.js";
import { FlowError, type FlowErrorCode } from "../errors/flow-error.js";
import { messageOf } from "../errors/message.js";
import { check, checkAddressesFit } from "../flow/check.js";
import type { Plan, Program } from "../flow/program.js";
import { structureOfProgram } from "../flow/structure.js";
import { andThen, type Awaitable } from "../support/thenable.js";
import { needsRemote, openJournal, openRemote } from "./adapters.js";
import { checkOptions, type RunOptions } from "./options.js";
import { paramsOf } from "./params.js";
import { runGuard } from "../workers/run-guard.js";

const DEFAULT_GRACE_MS = 5000;
const NOBODY = new Audience([]);

/** What to run: a program from its root, or a wrapper around it, as `stream` makes. */
export interface Job {
  /** The flow as the user wrote it, and as workers know it. */
  readonly program: Program;
  readonly wrapper?: { readonly program: Program; readonly plan: Plan };
  readonly input: unknown;
  /** Those of a stream. */
  readonly inputs?: unknown;
}

/** The life of one run: checks it, opens what it needs, runs it, and closes everything, however it ends. */
export class Session implements ExecutionListener {
  /** Hears the root flow's outcome as soon as it is final, if dispatched flows may go on after it. */
  onEarlyResult: ((outcome: Outcome) => void) | undefined = undefined;
  outcome: Outcome | undefined = undefined;
  readonly execution: Execution;
  private rootInput: unknown = undefined;
  private cancelled = false;
  private ended: (() => void) | undefined = undefined;

  constructor(
    private readonly job: Job,
    private readonly options: RunOptions,
    wantsStats: boolean,
  ) {
    checkOptions(options);
    const { observer, graceMs = DEFAULT_GRACE_MS, journal } = options;
    const audience = observer === undefined ? NOBODY : new Audience([observer].flat());
    this.execution = new Execution(job.wrapper?.program ?? job.program, graceMs, audience, this);
    if (wantsStats || journal !== undefined || audience.wants("onStart")) {
      this.execution.monitor = new Monitor(this.execution);
    }
  }

  stats(): RunStats {
    return this.execution.monitor!.stats();
  }

  cancel(cause?: unknown): void {
    if (this.cancelled) return;
    this.cancelled = true;
    this.execution.abort(cancellation(cause));
  }

  /** Gives the result once every flow has ended and everything is closed. */
  async run(): Promise<unknown> {
    const { execution } = this;
    const { signal } = this.options;
    const { program } = this.job;
    if (runGuard.holdsBack?.(program, needsRemote(program, this.options))) return new Promise(() => {});
    const onAbort = (): void => this.cancel(signal!.reason);
    if (signal?.aborted) onAbort();
    else signal?.addEventListener("abort", onAbort);
    try {
      // Even with nothing to wait for, this lets the caller of `start` have its handle before any step runs.
      await check(program);
      const opening = this.prepare();
      if (opening) await opening;
    } catch (cause) {
      // Only a user's schema throws anything but a FlowError here.
      execution.errors.add(asFlowError(cause, "INVALID_INPUT"));
    }
    if (execution.errors.size === 0) await this.execute();
    signal?.removeEventListener("abort", onAbort);
    if (execution.remote || execution.hasServices) await this.closeResources();
    execution.monitor?.stop(stateAfter(execution.errors));
    execution.journal?.close();
    const error = execution.errors.size > 0 ? combine([...execution.errors]) : undefined;
    if (execution.audience.wants("onEnd")) await execution.audience.end(error);
    if (error) throw error;
    return (this.outcome as { value: unknown }).value;
  }

  /** Synchronous for a run that opens nothing, since a program may make very many of those. */
  private prepare(): Awaitable<void> {
    const { program, wrapper, input } = this.job;
    const { schema } = program.root.definition;
    if (schema === undefined || wrapper) return this.open(input);
    return andThen(validate(schema, input, program.root.address), (checked) => this.open(checked.input));
  }

  private open(rootInput: unknown): Awaitable<void> {
    const { execution, options } = this;
    this.rootInput = rootInput;
    execution.params = paramsOf(rootInput);
    if (execution.errors.size > 0) return;
    if (options.journal !== undefined || needsRemote(this.job.program, options)) return this.openAdapters();
    execution.configure();
  }

  private async openAdapters(): Promise<void> {
    const { execution, options } = this;
    const { program, input, inputs } = this.job;
    checkAddressesFit(program);
    if (options.journal !== undefined) {
      execution.journal = await openJournal(execution, Array.isArray(inputs) ? inputs : input, options);
    }
    if (needsRemote(program, options)) execution.remote = await openRemote(execution, program, options);
    execution.configure();
  }

  private execute(): Promise<void> {
    const { execution } = this;
    const { program, wrapper } = this.job;
    if (execution.monitor) {
      const view = { name: program.root.address, graph: () => structureOfProgram(program), stats: () => this.stats() };
      execution.audience.tell("onStart", view);
    }
    return new Promise((resolve) => {
      this.ended = resolve;
      if (execution.errors.size === 0) execution.begin(wrapper?.plan ?? program.root, this.rootInput);
      else resolve();
    });
  }

  private async closeResources(): Promise<void> {
    const { remote, services, errors } = this.execution;
    for (const error of await services.close()) errors.add(error);
    await remote?.close().catch((cause) => errors.add(asFlowError(cause, "WORKER_FAILED")));
  }

  onResult(outcome: Outcome): void {
    const { journal, scope, errors } = this.execution;
    this.outcome = outcome;
    if (!scope) return;
    if (!journal) return this.onEarlyResult?.(outcome);
    // If the commit fails, the end of the run reports that in place of the result.
    journal.afterCommit(
      () => [...errors].some(({ code }) => code.startsWith("JOURNAL")) || this.onEarlyResult?.(outcome),
    );
  }

  onEnd(): void {
    this.ended!();
  }
}

export function cancellation(cause: unknown): FlowError {
  if (cause === undefined) return new FlowError("CANCELLED", "the run was cancelled");
  return new FlowError("CANCELLED", `the run was cancelled: ${messageOf(cause)}`, { cause });
}

function stateAfter(errors: ReadonlySet<FlowError>): RunStats["state"] {
  const [first] = errors;
  return first === undefined ? "done" : first.code === "CANCELLED" ? "cancelled" : "failed";
}

function asFlowError(cause: unknown, code: FlowErrorCode): FlowError {
  return cause instanceof FlowError ? cause : new FlowError(code, messageOf(cause), { cause });
}
