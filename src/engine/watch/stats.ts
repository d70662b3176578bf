import type { ArrowKind } from "../../flow/arrow.js";
import type { SourceProgress } from "../../flow/source.js";
import type { Pause } from "../core/fiber.js";

/**
 * What flows wait for: a `limit` (concurrency, rate or a stateful node), a `worker`, a journal's `commit`, an
 * `earlier item` of an ordered join, a slow `collector`, the end of a retry's `backoff`, a `batch` to fill, the
 * `source` to give items, a `service` (in `context.idle`), a `seat` under their join's concurrency, a `backlog` of
 * dispatched flows to shrink, an open `breaker`, an `equal call` of a cached step, the end of a `sleep`, or a `signal`.
 */
export type WaitReason = Exclude<Pause, "turn"> | "worker" | "earlier item" | "collector" | "source" | "service";

/** The items of a join. Once it has ended, `read` is the sum of the other three. */
export interface ItemCounts {
  readonly read: number;
  readonly collected: number;
  readonly filtered: number;
  readonly failed: number;
  /** What a gather's `maxDepth` and `maxItems` have kept from starting, if they have. Those were never `read`. */
  readonly leftOut?: { readonly tooDeep: number; readonly tooMany: number };
}

/** One node of a run at one moment. */
export interface NodeStats {
  /** The node's vertex in `flow.toGraph()`. */
  readonly id: number;
  /** Its address. */
  readonly node: string;
  readonly kind: ArrowKind;
  /** Flows that have passed it, or that a filter ended here. */
  readonly done: number;
  /** Flows in its function, at a worker, or waiting for its children. */
  readonly running: number;
  readonly waiting: number;
  readonly failed: number;
  readonly filtered: number;
  readonly retries: number;
  /** Of `done`, those that the cache answered. */
  readonly cached: number;
  /** The mean time of a call, from a sample of calls. */
  readonly meanMs: number | undefined;
  /** How many flows wait now, for each reason. */
  readonly waitingFor: Partial<Record<WaitReason, number>>;
  /** The time that flows have waited here, summed over flows, from sampling. */
  readonly waitedMs: Partial<Record<WaitReason, number>>;
  readonly items: ItemCounts | undefined;
  /** How far the oldest running join here is through its source, without the items still in flight. */
  readonly progress: SourceProgress | undefined;
  /** Its limiter's `total`, and how much of that is spent, across resumes. With keys, that of the key that has spent most. */
  readonly budget?: { readonly spent: number; readonly total: number };
  /** Its limiter's breaker. With keys, it is `open` if it is for any. */
  readonly breaker?: "open" | "closed";
}

/** Where a run has spent most of its time. */
export interface Bottleneck {
  readonly id: number;
  readonly node: string;
  /** `cpu`: its function keeps the thread busy. `latency`: flows wait for its function to settle. */
  readonly reason: "cpu" | "latency" | WaitReason;
  /** Its part of the time, from 0 to 1. */
  readonly share: number;
}

/** A run at one moment. Plain data. */
export interface RunStats {
  readonly state: "running" | "done" | "failed" | "cancelled";
  /** In this process; a resumed run's counts include earlier ones. */
  readonly elapsedMs: number;
  /** How long the earlier processes of a resumed run took. */
  readonly earlierMs: number;
  /** Steps and arrows, each flow's in the order written, with a child's after its arrow. */
  readonly nodes: readonly NodeStats[];
  readonly bottleneck: Bottleneck | undefined;
  /** What to change to make it faster, as a sentence, where that follows from the numbers. */
  readonly advice?: string;
}
