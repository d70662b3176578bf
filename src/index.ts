export { FlowError, type FlowErrorCode, type FlowErrorDetails } from "./errors/flow-error.js";
export type { Collection, Collector, CollectorContext } from "./flow/collector.js";
export { resource, type Context, type Log, type LogEntry, type LogLevel, type Resource } from "./flow/context.js";
export { BadItem, Source, type SourceBatch, type SourceProgress, type SourceReader } from "./flow/source.js";
export type { Awaitable } from "./support/thenable.js";
