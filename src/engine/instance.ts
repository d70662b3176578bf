import { leavesOf } from "../errors/combine.js";
import type { FlowError } from "../errors/flow-error.js";
import type { Context } from "../flow/context.js";
import type { Plan } from "../flow/program.js";
import { crypto } from "../support/digest.js";
import { InstanceScope } from "./arrows/instance-scope.js";
import { Root, type Outcome } from "./arrows/root.js";
import type { Admission } from "./core/admission.js";
import { isFatal } from "./core/failures.js";
import type { Frame } from "./core/frame.js";
import type { InstanceRecord } from "./core/recorder.js";
import type { CallOrigin } from "./core/remote.js";
import type { Inbox, Instance, Run } from "./core/run.js";

/** Of the failures of dispatched flows, this many are kept and the rest are counted. Observers hear of them all. */
const MAX_ERRORS = 10_000;

/** Hears how an instance goes. Neither is called twice. */
export interface InstanceListener {
  onResult(outcome: Outcome): void;
  /** Dispatched flows have ended too. */
  onEnd(): void;
}

/** The root flow of one input, and the dispatched flows that no `gather` owns. */
export class FlowInstance implements Instance {
  /** The failures that it must report as a whole. */
  readonly errors = new Set<FlowError>();
  omittedErrors = 0;
  scope: InstanceScope | undefined = undefined;
  record: InstanceRecord | undefined = undefined;
  inbox: Inbox | undefined = undefined;
  readonly params: Context["params"];
  private root: Root | undefined = undefined;
  private unfinishedFrames = 0;
  private madeId: string | undefined = undefined;
  private origin: CallOrigin | undefined = undefined;

  constructor(
    readonly run: Run,
    params: () => unknown,
    private readonly listener: InstanceListener,
  ) {
    this.params = params as Context["params"];
  }

  get id(): string {
    return (this.madeId ??= this.record?.id ?? crypto().randomUUID());
  }

  get labels(): readonly number[] | undefined {
    return this.run.recorder?.labels;
  }

  get hasEnded(): boolean {
    return this.root !== undefined && this.unfinishedFrames === 0;
  }

  /** A run's input goes to a worker only if a step asks for it. A served flow's goes with its calls. */
  originOf(family: string): CallOrigin {
    if (this.origin?.family === family) return this.origin;
    return (this.origin = {
      family,
      labels: this.labels,
      params: this.run.isService ? { value: this.params() } : undefined,
    });
  }

  /** A served flow takes a share of its service's `admission`. */
  begin(plan: Plan, input: unknown, admission?: Admission): void {
    const end = plan.sites.at(-1)!;
    const { run, record } = this;
    this.scope = run.program.dispatches ? new InstanceScope(this, end, record?.dispatched()) : undefined;
    this.root = new Root(this, end);
    this.unfinishedFrames = this.scope ? 2 : 1;
    run.queue.runNow(() => {
      this.scope?.begin();
      this.root!.begin(plan, input, record?.root, admission);
    });
  }

  /** Stops every flow. Does nothing after the end. */
  abort(error: FlowError): void {
    if (this.hasEnded) return;
    this.errors.add(error);
    this.run.queue.runNow(() => {
      for (const frame of [this.root, this.scope]) if (frame && !frame.hasEnded) frame.fail(error);
    });
  }

  *frames(): Generator<Frame> {
    for (const top of [this.root, this.scope]) if (top) yield* top.tree();
  }

  onRootEnd(outcome: Outcome): void {
    const { error } = outcome;
    const { scope } = this;
    this.listener.onResult(outcome);
    this.onFrameEnd(error);
    if (!scope || scope.hasEnded) return;
    if (error && isFatal(error) && !scope.cancellation) scope.fail(error);
    else scope.seal();
  }

  onDispatchedFailure(error: FlowError): void {
    if (isFatal(error)) this.abort(error);
    else if (this.errors.size < MAX_ERRORS) this.errors.add(error);
    else this.omittedErrors++;
  }

  onFrameEnd(error: FlowError | undefined): void {
    for (const each of leavesOf(error)) this.errors.add(each);
    if (--this.unfinishedFrames === 0) this.listener.onEnd();
  }
}
