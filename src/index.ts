// Now, before any run has an async context for it to capture.
import "./support/root-context.js";

export type { ClusterOptions } from "./workers/redis/options.js";
export type { DispatchedOutcome, FailureReport, Observer, RunView, Span } from "./engine/watch/observer.js";
export type { Bottleneck, ItemCounts, NodeStats, RunStats, WaitReason } from "./engine/watch/stats.js";
export { FlowError, type FlowErrorCode, type FlowErrorDetails } from "./errors/flow-error.js";
export type { Collection, Collector, CollectorContext, CollectorParts, InferredCollector } from "./flow/collector.js";
export { count, reduce, toArray } from "./flow/collectors.js";
/** @internal */
export { countPart } from "./flow/collectors.js";
export {
  resource,
  type Context,
  type Log,
  type LogEntry,
  type LogLevel,
  type Resource,
  type ResourceContext,
  type SavedState,
} from "./flow/context.js";
export type { Child, Flow, VertexInput } from "./flow/flow-types.js";
export { flow } from "./flow/flow.js";
export { groupBy } from "./flow/group-by.js";
export { limiter, type BreakerOptions, type Limiter, type LimiterOptions } from "./flow/limiter.js";
export {
  batched,
  distinct,
  node,
  stateful,
  type BatchedOptions,
  type DistinctOptions,
  type Node,
  type Runnable,
  type StatefulOptions,
} from "./flow/node.js";
export type { CacheOptions, Failure, MaxFailures, Numeric, RetryOptions, StepOptions } from "./flow/options.js";
export {
  BadItem,
  Source,
  type ExportedFunction,
  type SourceBatch,
  type SourceContext,
  type SourceParts,
  type SourceProgress,
  type SourceReader,
} from "./flow/source.js";
export type { LiveOptions } from "./flow/source.js";
export type { FlowGraph } from "./flow/structure.js";
export type { Replacements, RunOptions, StreamOptions } from "./run/options.js";
export { run, start, type Handle } from "./run/run.js";
export { serve } from "./run/serve.js";
export type { FlowState, FlowStatus, FlowSummary, FlowWait, ServeOptions, Service } from "./run/service/types.js";
export { stream } from "./run/stream.js";
export type { Awaitable } from "./support/thenable.js";
