import type { FlowError } from "../errors/flow-error.js";
import type { Collector } from "./collector.js";
import type { Limiter } from "./limiter.js";

/** A number, or a function that reads one from the run's input. `undefined` leaves the option out. */
export type Numeric<Params = never> = number | ((params: Params) => number | undefined);

/** What `distinctBy`, `stateful` and `limiter` tell things apart by. */
export type Key = string | number | bigint | boolean | null | undefined;

/** When and how often a failed step is tried again. An error's `retryAfterMs` property lengthens the delay. */
export interface RetryOptions<Params = never> {
  /** Calls in all, the first included. Default 3. */
  readonly attempts?: Numeric<Params>;
  /** The delay before the first retry. It doubles each time, plus up to half again at random. Default 100. */
  readonly delayMs?: Numeric<Params>;
  /** Where the doubling stops. Default 30,000, or `delayMs` if that is more. */
  readonly maxDelayMs?: Numeric<Params>;
  /** Whether to retry after this error, which is what the function threw, or a `TIMEOUT`. By default always. */
  readonly when?: (error: unknown, attempt: number) => boolean;
}

/** Which earlier results of a step stand for a new call. */
export interface CacheOptions<Value = unknown> {
  /** The part of the value that decides the result. By default all of it. */
  readonly key?: (value: Value) => unknown;
  /** Results are kept apart by this. By default it is worked out from all that the function depends on. */
  readonly version?: string | number;
  /** An older result is not used. */
  readonly maxAgeMs?: number;
}

/** A number of items, or a share of them such as `"1%"`. */
export type MaxFailures<Params = never> = Numeric<Params> | `${number}%`;

/** How a step's function is run. */
export interface StepOptions<Value = unknown, Params = never> {
  /** The most calls of this node at once in one run. Unlimited by default. */
  readonly concurrency?: Numeric<Params>;
  /** Limiters to claim, all or none, while the function runs. */
  readonly limit?: Limiter<Value> | readonly Limiter<Value>[];
  readonly retry?: RetryOptions<Params>;
  /** Fails an attempt this long after its function started. */
  readonly timeoutMs?: Numeric<Params>;
  /** Lets the step run on a worker thread or a cluster worker. */
  readonly offload?: boolean;
  /** Promises that the step is deterministic and has no effects, so a journal need not store its result. */
  readonly pure?: boolean;
  /** Keeps results across runs, so that a call whose input and code are unchanged is not made again. */
  readonly cache?: boolean | CacheOptions<Value>;
  /** Skips the copy that keeps a retry from seeing what an earlier attempt changed. */
  readonly share?: boolean;
}

/** Keeps the current value, with the result as one more property. */
export interface AsOption<As extends string> {
  /** Passes on `{ ...value, [as]: result }` instead of the result. */
  readonly as?: As;
}

/** Options of every arrow to a child. */
export interface ArrowOptions {
  /** This arrow's part of an address. By default the child's name. */
  readonly name?: string;
  /** Skips the copy that is made where one value goes two ways. */
  readonly share?: boolean;
}

/** Options of an arrow that starts any number of children. */
export interface FanOutOptions<Params = never> extends ArrowOptions {
  /** The most children in flight. Left out, 64 can be in step functions at once, and more wait to fill batches. */
  readonly concurrency?: Numeric<Params>;
}

/** What `onError` collects: a child's input as it was, and why the child failed. */
export interface Failure<Input> {
  readonly input: Input;
  readonly error: FlowError;
}

/** A collector, or a function from the parent's value to one. */
export type Into<Value, Item, Result> = Collector<Item, Result> | ((value: Value) => Collector<Item, Result>);

/** Options of a join that can carry on past failures. */
export interface OnErrorOption<Value, Input, Failures, Params = never> {
  /** Collects failed children instead of failing. The join's value is then `{ results, failures }`. */
  readonly onError?: Into<Value, Failure<Input>, Failures>;
  /** Stops the run, so that it can be resumed, once `onError` has taken more than this. */
  readonly maxFailures?: MaxFailures<Params>;
}

/** Options of a join that collects results. */
export interface IntoOption<Value, Item, Result> {
  /** What to make of the results. By default an array. */
  readonly into?: Into<Value, Item, Result>;
  /** Promises that the collector has no effects, so a journal need not store a large result: it collects it again. */
  readonly pure?: boolean;
}
