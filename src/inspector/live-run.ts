import { describeFailure } from "../engine/watch/failure-text.js";
import type { FailureReport, Observer, RunView } from "../engine/watch/observer.js";
import type { FlowError } from "../errors/flow-error.js";
import { preview } from "../errors/message.js";
import { withoutSecrets } from "../support/secrets.js";
import { FailureLog } from "./failure-log.js";
import type { RunInfo } from "./protocol.js";
import { describeRun, type Sight, type Subject } from "./subject.js";

/** Describing a failure costs more than having one, so a flood of them is sampled at this interval. */
const SAMPLE_MS = 100;
const MAX_PROBLEM = 1000;

/** A run in this process. It has no hook that a flow passes on its way, unless the flow fails. */
export class LiveRun implements Observer, Subject {
  private readonly input: string;
  private readonly failures = new FailureLog();
  private failureCount = 0;
  private sampledMs = 0;
  private view: RunView | undefined;
  private run: RunInfo | undefined;
  private problem: string | undefined;

  constructor(input: unknown) {
    this.input = preview(input);
  }

  get hasStarted(): boolean {
    return this.view !== undefined;
  }

  onStart(view: RunView): void {
    this.view = view;
  }

  onFailure(report: FailureReport): void {
    this.failureCount++;
    if (this.failures.hasEnough({ node: report.error.node ?? "", handled: report.handled })) {
      if (performance.now() - this.sampledMs < SAMPLE_MS) return;
      this.sampledMs = performance.now();
    }
    this.failures.add(describeFailure(report));
  }

  onEnd(error: FlowError | undefined): void {
    if (error && error.code !== "CANCELLED") this.problem = withoutSecrets(error.message.slice(0, MAX_PROBLEM));
  }

  look(): Sight | undefined {
    const { view, problem, failureCount } = this;
    if (!view) return undefined;
    const stats = view.stats();
    this.run ??= describeRun(view.graph(), this.input);
    return { run: this.run, state: stats.state, stats, problem, failureCount, failures: this.failures.all() };
  }
}
