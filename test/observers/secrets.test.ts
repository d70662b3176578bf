import { readFileSync } from "node:fs";
import { join } from "node:path";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { flow, run } from "millrace";
import { openTelemetry, traceFile } from "millrace/observers";
import { expect, test } from "vitest";
import { scratch } from "../cli/support.js";

test("a password in an error reaches neither a trace nor a span", async () => {
  const path = join(scratch(), "trace.json");
  const exporter = new InMemorySpanExporter();
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  const job = flow("job").step("connect", () => Promise.reject(new Error("no postgres://me:hunter2@db/shop")));
  const observer = [traceFile(path), openTelemetry({ tracerProvider })];
  await expect(run(job, 0, { observer })).rejects.toThrow("hunter2");
  const spans = JSON.stringify(exporter.getFinishedSpans().map(({ status, events }) => [status, events]));
  for (const text of [readFileSync(path, "utf8"), spans]) {
    expect(text).toContain("me:***@db");
    expect(text).not.toContain("hunter2");
  }
});
