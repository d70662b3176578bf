import { setTimeout as sleep } from "node:timers/promises";
import { context, metrics, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { InMemoryMetricExporter, MeterProvider, PeriodicExportingMetricReader } from "@opentelemetry/sdk-metrics";
import { BasicTracerProvider, BatchSpanProcessor, InMemorySpanExporter } from "@opentelemetry/sdk-trace-base";
import { count, flow, limiter, node, run } from "millrace";
import { openTelemetry } from "millrace/observers";
import { expect, onTestFinished, test, vi } from "vitest";
import { workspace } from "../journal/support.js";

/** The real SDK, which exports nothing until it is flushed. */
function sdk() {
  const spans = new InMemorySpanExporter();
  const exporter = new InMemoryMetricExporter(1);
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(spans)] });
  const meterProvider = new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter })] });
  onTestFinished(async () => void (await Promise.all([tracerProvider.shutdown(), meterProvider.shutdown()])));
  const points = (name: string): any[] =>
    exporter
      .getMetrics()
      .at(-1)!
      .scopeMetrics[0].metrics.find(({ descriptor }) => descriptor.name === name)!.dataPoints;
  return { providers: { tracerProvider, meterProvider }, spans, points };
}

const check = node(
  "check",
  (n: number) => {
    if (n === 2) throw new RangeError("two");
    return n;
  },
  { retry: { attempts: 2, delayMs: 1 } },
);
const job = flow("job").mapJoin(() => [1, 2, 3], flow<number>("row").step(check), { onError: count() });

test("a run is one trace, exported by the time that it ends", async () => {
  const { providers, spans } = sdk();
  const before = Date.now();
  await run(job, 0, { observer: openTelemetry(providers) });
  const all = spans.getFinishedSpans();
  const nameOf = (id?: string) => all.find((span) => span.spanContext().spanId === id)?.name;
  expect(all.map((span) => `${nameOf(span.parentSpanContext?.spanId)} > ${span.name}`).sort()).toEqual([
    ...Array(3).fill("job > job/row"),
    ...Array(4).fill("job/row > job/row/check"),
    "undefined > job",
  ]);
  expect(new Set(all.map((span) => span.spanContext().traceId)).size).toBe(1);
  expect(Math.abs(all[0].startTime[0] - before / 1000)).toBeLessThan(60);
  expect(all.find(({ attributes }) => attributes["millrace.attempt"] === 2)).toMatchObject({
    status: { code: SpanStatusCode.ERROR, message: "two" },
    attributes: { "millrace.outcome": "failed", "error.type": "RangeError" },
    events: [{ name: "exception" }],
  });
});

test("metrics add up over runs that share the observer, with or without spans", async () => {
  const { providers, spans, points } = sdk();
  const observer = openTelemetry({ ...providers, spans: false });
  await Promise.all([run(job, 0, { observer }), run(job, 0, { observer })]);
  expect(spans.getFinishedSpans()).toEqual([]);
  const durations = points("millrace.step.duration").map((point) => [
    point.attributes["millrace.outcome"],
    point.value.count,
  ]);
  expect(Object.fromEntries(durations)).toEqual({ done: 4, failed: 4 });
  expect(points("millrace.step.retries")).toMatchObject([{ value: 2 }]);
  expect(points("millrace.step.running")).toMatchObject([{ value: 0 }]);
  expect(points("millrace.failures")).toMatchObject([
    {
      value: 2,
      attributes: { "millrace.node": "job/row/check", "error.type": "STEP_FAILED", "millrace.handled": true },
    },
  ]);
});

test("waiting flows are counted by reason, and come back to zero", async () => {
  const { providers, points } = sdk();
  let open!: () => void;
  const gate = new Promise<void>((resolve) => (open = resolve));
  const held = flow("held").mapJoin(
    () => [1, 2, 3],
    node("api", () => gate, { concurrency: 1 }),
  );
  const running = run(held, 0, { observer: openTelemetry(providers) });
  const seesWaiting = async () => {
    await providers.meterProvider.forceFlush();
    expect(points("millrace.flow.waiting")).toMatchObject([{ value: 2, attributes: { "millrace.reason": "limit" } }]);
  };
  await vi.waitFor(seesWaiting, { timeout: 20_000, interval: 200 });
  open();
  await running;
  expect(points("millrace.flow.waiting")).toMatchObject([{ value: 0 }]);
});

test("uses the global providers, even if they are set after it is made", async () => {
  const observer = openTelemetry();
  const { providers, spans, points } = sdk();
  trace.setGlobalTracerProvider(providers.tracerProvider);
  metrics.setGlobalMeterProvider(providers.meterProvider);
  onTestFinished(() => (trace.disable(), metrics.disable()));
  await run(job, 0, { observer });
  expect(spans.getFinishedSpans()).toHaveLength(8);
  expect(points("millrace.step.retries")).toMatchObject([{ value: 1 }]);
});

test.each([{}, { journal: true }])(
  "overlapping runs keep their own parents, and a step's span is active in it: %o",
  async (mode) => {
    const { providers, spans } = sdk();
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
    onTestFinished(() => context.disable());
    const tracer = providers.tracerProvider.getTracer("test");
    const observer = openTelemetry(providers);
    const query = async (n: number) => {
      await sleep(n % 3);
      tracer.startSpan("query").end();
      return n;
    };
    // The runs share a limiter, so that one's step is let go by another's.
    const limit = limiter({ concurrency: 2 });
    const row = flow<number>("row")
      .step("plain", query)
      .step("limited", query, { limit })
      .dispatch(flow<number>("audit").step("note", query));
    const overlapping = flow("job").mapJoin(() => [1, 2, 3], row);
    const request = (name: string) =>
      tracer.startActiveSpan(name, async (span) => {
        await run(overlapping, 0, { observer, journal: mode.journal ? workspace().journal : undefined });
        span.end();
      });
    await Promise.all(["a", "b", "c"].map(request));
    await providers.tracerProvider.forceFlush();

    const all = spans.getFinishedSpans();
    const pathOf = (span?: (typeof all)[number]): string =>
      span
        ? `${pathOf(all.find((each) => each.spanContext().spanId === span.parentSpanContext?.spanId))} > ${span.name}`
        : "";
    const expected = ["a", "b", "c"].flatMap((name) => [
      ` > ${name} > job > job/row > job/row/plain > query`,
      ` > ${name} > job > job/row > job/row/limited > query`,
      ` > ${name} > job/row/audit > job/row/audit/note > query`,
    ]);
    const queries = all.filter(({ name }) => name === "query");
    expect(queries.map(pathOf).sort()).toEqual([...expected, ...expected, ...expected].sort());
  },
);
