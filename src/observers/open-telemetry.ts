import { createRequire } from "node:module";
import type * as Api from "@opentelemetry/api";
import type { FailureReport, Observer, RunView, Span } from "../engine/watch/observer.js";
import { FlowError } from "../errors/flow-error.js";
import { messageOf } from "../errors/message.js";
import { ownFile } from "../support/own-file.js";
import { withoutSecrets } from "../support/secrets.js";
import { errorType, Metrics } from "./metrics.js";

/** Options of {@link openTelemetry}. The providers are typed by shape, so that this compiles without the API package. */
export interface OpenTelemetryOptions {
  /** By default the global one. */
  readonly tracerProvider?: { getTracer(name: string): unknown };
  /** By default the global one, as it is when the first run starts. */
  readonly meterProvider?: { getMeter(name: string): unknown };
  /** False sends only metrics, which suits a run of millions of flows. */
  readonly spans?: boolean;
  /** Whether a run's end waits until the providers have exported. Default true; a server may leave that to them. */
  readonly flush?: boolean;
}

interface Flushable {
  forceFlush?(): Promise<void>;
  /** The global tracer provider is a proxy for the SDK's. */
  getDelegate?(): Flushable;
}

const SCOPE = "millrace";

/**
 * An observer that sends OpenTelemetry a span for each flow and each attempt at a step, and metrics for each node. It
 * needs the package `@opentelemetry/api`. Any number of runs can share it.
 */
export function openTelemetry(options: OpenTelemetryOptions = {}): Observer {
  return new Telemetry(loadApi(), options);
}

class Telemetry implements Observer {
  private readonly tracer: Api.Tracer | undefined;
  private metrics!: Metrics;
  /** Weak, since a span that has ended may still be the parent of one to come. */
  private readonly sent = new WeakMap<Span, Api.Span>();

  constructor(
    private readonly api: typeof Api,
    private readonly options: OpenTelemetryOptions,
  ) {
    const { spans = true, tracerProvider = api.trace } = options;
    this.tracer = spans ? (tracerProvider.getTracer(SCOPE) as Api.Tracer) : undefined;
  }

  onStart(run: RunView): void {
    // Unlike a tracer, a meter that is got before the SDK has started stays silent for good.
    this.metrics ??= new Metrics((this.options.meterProvider ?? this.api.metrics).getMeter(SCOPE) as Api.Meter);
    this.metrics.watch(run);
  }

  onSpanStart(span: Span): void {
    const { api, tracer } = this;
    this.metrics.started(span);
    if (!tracer) return;
    const { node, kind, attempt, offloaded } = span;
    const attributes: Api.Attributes = { "millrace.node": node, "millrace.kind": kind };
    if (kind === "step") Object.assign(attributes, { "millrace.attempt": attempt, "millrace.offloaded": offloaded });
    const parent = span.parent && this.sent.get(span.parent);
    const context = parent ? api.trace.setSpan(api.context.active(), parent) : api.context.active();
    this.sent.set(span, tracer.startSpan(node, { attributes, startTime: epochMs(span.startMs) }, context));
  }

  withSpan(span: Span, call: () => void): void {
    const { context, trace } = this.api;
    const sent = this.sent.get(span);
    if (sent) context.with(trace.setSpan(context.active(), sent), call);
  }

  onSpanEnd(span: Span): void {
    this.metrics.ended(span);
    const sent = this.sent.get(span);
    if (!sent) return;
    const { outcome, error } = span;
    const endTime = epochMs(span.endMs!);
    sent.setAttribute("millrace.outcome", outcome!);
    if (outcome === "failed") {
      sent.setAttribute("error.type", errorType(error));
      sent.setStatus({ code: this.api.SpanStatusCode.ERROR, message: withoutSecrets(messageOf(error)) });
      // Once, where it was thrown, and not again for each flow that it ends.
      if (span.kind === "step") sent.recordException(exceptionOf(error), endTime);
    }
    sent.end(endTime);
  }

  onFailure(report: FailureReport): void {
    this.metrics.failed(report);
  }

  async onEnd(): Promise<void> {
    const { api, options } = this;
    // A run that was refused ends without having started.
    (this.metrics as Metrics | undefined)?.sample();
    if (options.flush === false) return;
    const traces = (options.tracerProvider ?? api.trace.getTracerProvider()) as Flushable;
    const metrics = (options.meterProvider ?? api.metrics.getMeterProvider()) as Flushable;
    await Promise.all([(traces.getDelegate?.() ?? traces).forceFlush?.(), metrics.forceFlush?.()]);
  }
}

function epochMs(ms: number): number {
  return performance.timeOrigin + ms;
}

/** Looks beside Millrace, and then in the working folder, where the project of a globally installed one is. */
function loadApi(): typeof Api {
  const require = createRequire(ownFile("index.js"));
  let path;
  try {
    path = require.resolve("@opentelemetry/api", { paths: [ownFile("."), process.cwd()] });
  } catch (cause) {
    throw new FlowError("INVALID_OPTION", "openTelemetry() needs a package: npm install @opentelemetry/api", { cause });
  }
  return require(path) as typeof Api;
}

/** Spans leave the machine, so they hide what an error report hides. */
function exceptionOf(error: unknown): { name?: string; code?: string; message: string; stack?: string } {
  const message = withoutSecrets(messageOf(error));
  if (!(error instanceof Error)) return { message };
  const { name, code, stack } = error as NodeJS.ErrnoException;
  return { name, code, message, stack: stack && withoutSecrets(stack) };
}
