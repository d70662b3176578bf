export { openTelemetry, type OpenTelemetryOptions } from "./open-telemetry.js";
export { traceFile, type TraceFileOptions } from "./trace-file.js";
