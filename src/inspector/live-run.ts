import { resolve } from "node:path";
import { JournalReader } from "../durable/sqlite/reader.js";
import { describeFailure, safeText } from "../engine/watch/failure-text.js";
import type { FailureReport, Observer, RunView } from "../engine/watch/observer.js";
import type { TappableRun } from "../engine/watch/tap.js";
import type { FlowError } from "../errors/flow-error.js";
import { preview } from "../errors/message.js";
import { FailureLog } from "./failure-log.js";
import type { RunInfo } from "./protocol.js";
import { Sampler } from "./sampler.js";
import type { ServedFlows } from "./served-flows.js";
import { StoredRun } from "./stored-run.js";
import { describeRun, MAX_PROBLEM, type Sight, type Subject } from "./subject.js";

/** Describing a failure costs more than having one, so a flood of them is sampled at this interval. */
const SAMPLE_MS = 100;

/**
 * A run in this process. While no page is open, a flow passes no hook of it unless the flow fails. If the run has a
 * journal, the failures are read from that, since they include those of earlier processes.
 */
export class LiveRun implements Observer, Subject {
  private readonly input: string;
  private failures = new FailureLog();
  private failureCount = 0;
  private sampledMs = 0;
  private view: TappableRun | undefined;
  private sampler: Sampler | undefined;
  private stored: StoredRun | undefined;
  private isWatched = false;
  private run: RunInfo | undefined;
  private problem: string | undefined;

  constructor(input: unknown) {
    this.input = preview(input);
  }

  get hasStarted(): boolean {
    return this.view !== undefined;
  }

  get flows(): ServedFlows | undefined {
    return this.stored?.flows;
  }

  onStart(run: RunView): void {
    const view = (this.view = run as TappableRun);
    const { journal } = view;
    this.failures = new FailureLog();
    this.sampler = new Sampler(view);
    if (journal !== undefined) this.stored = new StoredRun(new JournalReader(resolve(journal)));
    if (this.isWatched) this.sampler.keepSampling();
  }

  onFailure(report: FailureReport): void {
    if (this.stored) return;
    this.failureCount++;
    this.failures.add(report.error, report.handled, () => describeFailure(report), this.isTooSoon);
  }

  private readonly isTooSoon = (): boolean => {
    if (performance.now() - this.sampledMs < SAMPLE_MS) return true;
    this.sampledMs = performance.now();
    return false;
  };

  onEnd(error: FlowError | undefined): void {
    if (error && error.code !== "CANCELLED") this.problem = safeText(error.message, MAX_PROBLEM);
  }

  look(): Sight | undefined {
    const { view, sampler, problem, failures, failureCount } = this;
    this.isWatched = true;
    if (!view) return undefined;
    sampler!.keepSampling();
    const stats = view.stats();
    const stored = this.stored?.look();
    const { journal } = view;
    this.run ??= describeRun(view.graph(), this.input, { journal, isService: this.flows !== undefined, isLive: true });
    const told = stored ?? { failureCount, kindCounts: failures.kindCounts, failures: failures.all() };
    return { ...told, run: this.run, state: stats.state, stats, problem, samples: sampler!.all() };
  }

  onUnwatched(): void {
    this.isWatched = false;
    this.sampler?.stop();
  }
}
