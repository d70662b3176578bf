import type { Counter, Histogram, Meter, UpDownCounter } from "@opentelemetry/api";
import type { FailureReport, RunView, Span } from "../engine/watch/observer.js";
import { FlowError } from "../errors/flow-error.js";

const SAMPLE_MS = 1000;
/** The SDK's own buckets are for milliseconds. */
const SECONDS = {
  unit: "s",
  advice: {
    explicitBucketBoundaries: [0.0001, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60, 600],
  },
};

interface Wait {
  readonly node: string;
  readonly reason: string;
  readonly count: number;
}

/** A name for a failure with few enough values to group by. */
export function errorType(error: unknown): string {
  return error instanceof FlowError ? error.code : error instanceof Error ? error.name : "_OTHER";
}

/** The instruments of the OpenTelemetry observer. Every one has the attribute `millrace.node`. */
export class Metrics {
  private readonly durations: Record<Span["kind"], Histogram>;
  private readonly running: UpDownCounter;
  private readonly waiting: UpDownCounter;
  private readonly retries: Counter;
  private readonly failures: Counter;
  /** Each live run, and what it has added to `waiting`. */
  private readonly runs = new Map<RunView, Wait[]>();
  private sampler: NodeJS.Timeout | undefined = undefined;

  constructor(meter: Meter) {
    this.durations = {
      step: meter.createHistogram("millrace.step.duration", { ...SECONDS, description: "Time of one attempt" }),
      flow: meter.createHistogram("millrace.flow.duration", { ...SECONDS, description: "Time of one flow" }),
    };
    this.running = meter.createUpDownCounter("millrace.step.running", { description: "Attempts under way" });
    this.waiting = meter.createUpDownCounter("millrace.flow.waiting", { description: "Flows that wait, by reason" });
    this.retries = meter.createCounter("millrace.step.retries", { description: "Attempts after the first" });
    this.failures = meter.createCounter("millrace.failures", {
      description: "Failures where they began, after retries",
    });
  }

  watch(run: RunView): void {
    this.runs.set(run, []);
    this.sampler ??= setInterval(() => this.sample(), SAMPLE_MS).unref();
  }

  started({ kind, node, attempt }: Span): void {
    if (kind === "step") this.running.add(1, { "millrace.node": node });
    if (attempt > 1) this.retries.add(1, { "millrace.node": node });
  }

  ended({ kind, node, outcome, startMs, endMs }: Span): void {
    if (kind === "step") this.running.add(-1, { "millrace.node": node });
    this.durations[kind].record((endMs! - startMs) / 1000, { "millrace.node": node, "millrace.outcome": outcome });
  }

  failed({ error, handled }: FailureReport): void {
    this.failures.add(1, { "millrace.node": error.node, "error.type": error.code, "millrace.handled": handled });
  }

  /** Brings `waiting` up to date, and lets go of the runs that have ended. */
  sample(): void {
    for (const [run, before] of this.runs) {
      const { state, nodes } = run.stats();
      const now = (state === "running" ? nodes : []).flatMap(({ node, waitingFor }) =>
        Object.entries(waitingFor).map(([reason, count]) => ({ node, reason, count })),
      );
      for (const wait of before) this.addWait(wait, -1);
      for (const wait of now) this.addWait(wait, 1);
      if (state === "running") this.runs.set(run, now);
      else this.runs.delete(run);
    }
    if (this.runs.size > 0) return;
    clearInterval(this.sampler);
    this.sampler = undefined;
  }

  private addWait({ node, reason, count }: Wait, sign: 1 | -1): void {
    this.waiting.add(sign * count, { "millrace.node": node, "millrace.reason": reason });
  }
}
