import { noteDefinition } from "../support/definitions.js";
import type { Awaitable } from "../support/thenable.js";
import type { Context } from "./context.js";
import type { Inferred } from "./inferred.js";
import type { CacheOptions, Key, Numeric, StepOptions } from "./options.js";

/** A flow or a node: something that turns an `In` into an `Out`. */
export interface Runnable<in In, out Out> {
  /** Exists only for the type checker. */
  readonly "~signature": (input: In) => Out;
}

/** The function of a step. */
export type StepFunction<In, Result> = (value: In, context: Context) => Result;

/** Options of {@link stateful}. State stays with the run, so such a node cannot be offloaded or abandoned mid-call. */
export interface StatefulOptions<In, Params = never> extends Omit<
  StepOptions<In, Params>,
  "offload" | "timeoutMs" | "pure" | "cache"
> {
  /** Keeps one state for each key. Flows with different keys are served at the same time. */
  readonly key?: (value: In) => Key;
}

/** Options of {@link batched}. The step options apply to the call with the whole batch. */
export interface BatchedOptions<In, Params = never> extends Omit<StepOptions<In[], Params>, "cache"> {
  /** Keeps each value's result across runs. Only values that miss are batched. */
  readonly cache?: boolean | CacheOptions<In>;
  /** The most values in one call. Default 100. */
  readonly size?: Numeric<Params>;
  /** How long a part batch waits while other flows could still fill it. Default 50. */
  readonly waitMs?: Numeric<Params>;
}

/** Options of {@link distinct}. */
export interface DistinctOptions {
  /** Keeps the keys of flows that succeeded in the cache file, so that later runs pass only what is new. */
  readonly remember?: boolean;
}

/** Every option that some kind of node takes. */
export type NodeOptions = StepOptions &
  Pick<StatefulOptions<unknown>, "key"> &
  Omit<BatchedOptions<unknown>, "limit"> &
  DistinctOptions;

export type NodeKind = "plain" | "filter" | "distinct" | "stateful" | "batched";

/** What a node does. Its identity is the node's: concurrency, state and batches are kept by it. */
export interface Behaviour {
  readonly kind: NodeKind;
  readonly name: string;
  /** A stateful node's function takes the state first. */
  readonly fn: (...args: never[]) => unknown;
  readonly options: NodeOptions;
  readonly createState: (() => unknown) | undefined;
}

/** @internal */
export function behaviourOf(
  kind: NodeKind,
  name: string,
  fn: Behaviour["fn"],
  options: object = {},
  createState?: () => unknown,
): Behaviour {
  noteDefinition(name);
  return { kind, name, fn, options, createState };
}

/** A reusable step. Any number of flows can be in it at once. */
export interface Node<in In, out Out> extends Runnable<In, Out>, Inferred {
  readonly name: string;
}

/** @internal What a {@link Node} is at run time. */
export class NodeValue {
  readonly name: string;

  constructor(readonly behaviour: Behaviour) {
    this.name = behaviour.name;
  }
}

function nodeOf<In, Out>(behaviour: Behaviour): Node<In, Out> {
  return new NodeValue(behaviour) as unknown as Node<In, Out>;
}

/** Makes a reusable step, for `flow.step(node)` or as a child. */
export function node<In, Result, Params = never>(
  name: string,
  fn: StepFunction<In, Result>,
  options?: StepOptions<NoInfer<In>, Params>,
): Node<In, Awaited<Result>> {
  return nodeOf(behaviourOf("plain", name, fn, options));
}

/** Makes a node that keeps state for one run and serves one flow at a time, across `await` too. */
export function stateful<State, In, Result, Params = never>(
  name: string,
  createState: () => State,
  fn: (state: State, value: In, context: Context) => Result,
  options?: StatefulOptions<In, Params>,
): Node<In, Awaited<Result>> {
  return nodeOf(behaviourOf("stateful", name, fn, options, createState));
}

/** Makes a node that serves many flows with one call. Results match by position, and an `Error` fails its flow alone. */
export function batched<In, Result, Params = never>(
  name: string,
  fn: (values: In[], context: Context) => Awaitable<readonly Result[]>,
  options?: BatchedOptions<NoInfer<In>, Params>,
): Node<In, WithoutErrors<Result>> {
  return nodeOf(behaviourOf("batched", name, fn, options));
}

/** Makes a filter that passes the first value with each key, and drops the rest. */
export function distinct<In>(name: string, key: (value: In) => Key, options?: DistinctOptions): Node<In, In> {
  return nodeOf(behaviourOf("distinct", name, key, options));
}

/** Plain data with a `name` and a `message` fits `Error` too, so `stack` decides. */
type WithoutErrors<Result> = Result extends Error ? ("stack" extends keyof Result ? never : Result) : Result;
