import type { FlowError } from "../errors/flow-error.js";
import type { Id } from "../graph/ids.js";
import type { Vertex } from "../graph/vertex.js";
import type { Awaitable } from "../support/thenable.js";
import type { Collector } from "./collector.js";
import type { Context } from "./context.js";
import type { DistinctOptions, Runnable } from "./node.js";
import type {
  ArrowOptions,
  AsOption,
  FanOutOptions,
  IntoOption,
  Key,
  Numeric,
  OnErrorOption,
  StepOptions,
} from "./options.js";
import type { FlowGraph } from "./structure.js";

/** A flow, a node, or a callback that is called once with an empty flow. The callback also allows recursion. */
export type Child<In, Out> = Runnable<In, Out> | ((flow: Flow<In, In>) => Runnable<In, Out>);

/** Gives the items of a fan-out. They are pulled lazily. A string is refused, since it would give characters. */
export type Items<Value, Item> = (
  value: Value,
  context: Context,
) => Awaitable<(Iterable<Item> | AsyncIterable<Item>) & object>;

/** What each child of a `graphJoin` gets. */
export interface VertexInput<V = Vertex, Result = unknown> {
  readonly vertex: V;
  /** The results of the vertex's predecessors. */
  readonly inputs: Map<Id, Result>;
}

interface WaitOptions<Params> {
  readonly timeoutMs?: Numeric<Params>;
}

type Flatten<T> = { [K in keyof T]: T[K] } & {};

/**
 * The value that goes on: the result, or with `as` the old value and the result. Methods pass `NoInfer<As>`, or the
 * annotation of a recursive flow would be taken for a sign that `as` was given.
 */
type Next<Value, As extends string, Result> = [As] extends [never]
  ? Result
  : Value extends object
    ? Flatten<Omit<Value, As> & Record<As, Result>>
    : Record<As, Result>;

type Joined<Results, Failures> = [Failures] extends [never] ? Results : { results: Results; failures: Failures };

type ResultOf<C> =
  C extends Runnable<never, infer Out> ? Out : C extends (flow: never) => Runnable<never, infer Out> ? Out : never;

/** The members of a union whose `Property` can be `Name`. */
type Variant<Value, Property extends keyof Value, Name> = Value extends unknown
  ? Name extends Label<Value[Property]>
    ? Value
    : never
  : never;

type Label<Choice> = Choice extends string | number | boolean ? `${Choice}` : never;

/** Something that processes a graph as a step, such as `pageRank()`. */
interface GraphStep<In, Result> {
  runAsStep(graph: In, context: Context): Promise<Result>;
}

/**
 * Nodes joined by arrows, from an `In` to an `Out`. Immutable: each method returns a new flow.
 * `Start` is the input as the first node sees it, which differs from `In` only where a schema converts it.
 */
export interface Flow<In, Out, Start = In> extends Runnable<In, Out> {
  readonly name: string;

  /** Passes on the result of a node. */
  step<Result, As extends string = never>(
    node: Runnable<Out, Result>,
    options?: AsOption<As>,
  ): Flow<In, Next<Out, NoInfer<As>, Result>, Start>;
  /** Passes on `fn(value, context)`, awaited if it is a promise or any thenable. */
  step<Result, As extends string = never, Params = Start>(
    name: string,
    fn: (value: Out, context: Context) => Result,
    options?: StepOptions<Out, Params> & AsOption<As>,
  ): Flow<In, Next<Out, NoInfer<As>, Awaited<Result>>, Start>;
  /** Runs a graph processor, such as `pageRank()`, on the value, and passes on its result. */
  step<Result, As extends string = never, Params = Start>(
    name: string,
    processor: GraphStep<Out, Result>,
    options?: StepOptions<Out, Params> & AsOption<As>,
  ): Flow<In, Next<Out, NoInfer<As>, Awaited<Result>>, Start>;

  /** Passes on the same value, or ends the flow with no result. */
  filter<Kept extends Out, Params = Start>(
    name: string,
    test: (value: Out, context: Context) => value is Kept,
    options?: StepOptions<Out, Params>,
  ): Flow<In, Kept, Start>;
  filter<Params = Start>(
    name: string,
    test: (value: Out, context: Context) => unknown,
    options?: StepOptions<Out, Params>,
  ): Flow<In, Out, Start>;

  /** Passes on the first value with each key, and ends the flows of the rest with no result. */
  distinct(name: string, key: (value: Out) => Key, options?: DistinctOptions): Flow<In, Out, Start>;

  /** Passes on the same value after that many milliseconds, or at that time. Under a journal the wait outlives the process. */
  sleep(
    name: string,
    duration: number | Date | ((value: Out, context: Context) => number | Date),
  ): Flow<In, Out, Start>;

  /** Passes on the next signal of this name that a service gets for this flow. After `timeoutMs` it fails with `TIMEOUT`. */
  waitFor<Signal = unknown>(
    name: string,
    options?: WaitOptions<Start> & { readonly as?: undefined },
  ): Flow<In, Signal, Start>;
  waitFor<Signal, As extends string>(
    name: string,
    options: WaitOptions<Start> & { readonly as: As },
  ): Flow<In, Next<Out, As, Signal>, Start>;
  /** With only the signal's type given, the compiler cannot see `as`, and allows the signal under any other name. */
  waitFor<Signal>(
    name: string,
    options: WaitOptions<Start> & { readonly as: string },
  ): Flow<In, Out extends object ? Out & Record<string, Signal> : Record<string, Signal>, Start>;

  /** Passes on the child's result. */
  call<Result, As extends string = never>(
    child: Child<Out, Result>,
    options?: ArrowOptions & AsOption<As>,
  ): Flow<In, Next<Out, NoInfer<As>, Result>, Start>;

  /** Passes on the result of the child that a property of the value names. Each child sees its own part of a union. */
  branch<
    Property extends keyof Out,
    Children extends { [Name in Label<Out[Property]>]: Child<Variant<Out, Property, Name>, unknown> },
    As extends string = never,
  >(
    select: Property,
    children: Children,
    options?: ArrowOptions & AsOption<As>,
  ): Flow<In, Next<Out, NoInfer<As>, ResultOf<Children[keyof Children]>>, Start>;
  /** Passes on the result of the child that `select(value)` names. */
  branch<Children extends Record<string, Child<Out, unknown>>, As extends string = never>(
    select: (value: Out, context: Context) => Awaitable<Choice<keyof Children>>,
    children: Children,
    options?: ArrowOptions & AsOption<As>,
  ): Flow<In, Next<Out, NoInfer<As>, ResultOf<Children[keyof Children]>>, Start>;

  /** Feeds the child's result back into it until `until(result)`. Runs at least once. */
  loop<Result extends Out, As extends string = never>(
    child: Child<Out, Result>,
    options: ArrowOptions & AsOption<As> & { readonly until: (result: Result) => Awaitable<boolean> },
  ): Flow<In, Next<Out, NoInfer<As>, Result>, Start>;

  /** If an earlier node of this flow failed, passes on `fn(error, flowInput)`, or what a flow or node makes of the input. */
  recover<Result>(
    name: string,
    handler: Runnable<Start, Result> | ((error: FlowError, input: Start, context: Context) => Result),
    options?: { readonly when?: (error: FlowError) => boolean; readonly share?: boolean },
  ): Flow<In, Out | Awaited<Result>, Start>;

  /** Runs the children concurrently, each on its own copy of the value, and passes on `{ name: result }`. */
  forkJoin<Children extends Record<string, Child<Out, unknown>>, As extends string = never>(
    children: Children,
    options?: ArrowOptions & AsOption<As>,
  ): Flow<In, Next<Out, NoInfer<As>, { [Name in keyof Children]: ResultOf<Children[Name]> }>, Start>;

  /** Runs the child for each item and collects the results: by default in an array, in the order of the items. */
  mapJoin<Item, Result, Results = Result[], Failures = never, As extends string = never, Params = Start>(
    items: Items<Out, Item>,
    child: Child<Item, Result>,
    options?: FanOutOptions<Params> &
      IntoOption<Out, NoInfer<Result>, Results> &
      OnErrorOption<Out, NoInfer<Item>, Failures, Params> &
      AsOption<As> & {
        /** `false` collects results as they come, so that a slow item holds up no other. */
        readonly ordered?: boolean;
        /** Lets the whole child flow run on workers, with the parsing of its items and the collecting of its results. */
        readonly offload?: boolean;
      },
  ): Flow<In, Next<Out, NoInfer<As>, Joined<NoInfer<Results>, NoInfer<Failures>>>, Start>;

  /** Collects the items themselves: a `mapJoin` with no child. */
  collect<Item, Results = Item[], Failures = never, As extends string = never>(
    items: Items<Out, Item>,
    into?: Collector<NoInfer<Item>, Results> | ((value: Out) => Collector<NoInfer<Item>, Results>),
    options?: ArrowOptions & OnErrorOption<Out, NoInfer<Item>, Failures> & AsOption<As>,
  ): Flow<In, Next<Out, NoInfer<As>, Joined<NoInfer<Results>, NoInfer<Failures>>>, Start>;

  /** Runs the child at each vertex as soon as its predecessors are done, and passes on the results by id. */
  graphJoin<V, Result, Failures = never, As extends string = never, Params = Start>(
    graph: (value: Out, context: Context) => Awaitable<{ vertices(): Iterable<V> }>,
    child:
      | Runnable<VertexInput<V, never>, Result>
      | ((flow: Flow<VertexInput<V>, VertexInput<V>>) => Runnable<never, Result>),
    options?: FanOutOptions<Params> &
      OnErrorOption<Out, VertexInput<V, NoInfer<Result>>, Failures, Params> &
      AsOption<As> & {
        /** The vertex property that estimates its work, for starting the longest remaining path first. Default 1 each. */
        readonly duration?: string;
      },
  ): Flow<In, Next<Out, NoInfer<As>, Joined<Map<Id, Result>, NoInfer<Failures>>>, Start>;

  /** Starts the child as an independent flow, owned by the nearest `gather` or else the run, and goes on at once. */
  dispatch<Params = Start>(child: Child<Out, unknown>, options?: FanOutOptions<Params>): Flow<In, Out, Start>;

  /** Dispatches the child for each item, and goes on at once. */
  mapDispatch<Item, Params = Start>(
    items: Items<Out, Item>,
    child: Child<Item, unknown>,
    options?: FanOutOptions<Params>,
  ): Flow<In, Out, Start>;

  /** Dispatches the child for each item, waits for every flow dispatched beneath, and collects each result of `child`. */
  gather<Item, Result, Results = Result[], Failures = never, As extends string = never, Params = Start>(
    items: Items<Out, Item>,
    child: Child<Item, Result>,
    options?: FanOutOptions<Params> &
      IntoOption<Out, NoInfer<Result>, Results> &
      OnErrorOption<Out, NoInfer<Item>, Failures, Params> &
      AsOption<As> & {
        /** Drops a dispatched `child` flow whose key this gather has seen. */
        readonly distinctBy?: (input: NoInfer<Item>) => Key;
        /** Starts no flow that is more dispatches than this away from the gather's own items, which are at depth 0. */
        readonly maxDepth?: Numeric<Params>;
        /** Starts no more flows than this. */
        readonly maxItems?: Numeric<Params>;
        /** Of the `child` flows that wait to start, the one with the highest number goes first. */
        readonly priority?: (input: NoInfer<Item>) => number;
      },
  ): Flow<In, Next<Out, NoInfer<As>, Joined<NoInfer<Results>, NoInfer<Failures>>>, Start>;

  /** The flow's structure: a vertex for each node, and an edge for each arrow. */
  toGraph(): FlowGraph;
}

/** What `select` may return for these names: children named `true` and `false` are chosen by a boolean. */
type Choice<Name> = Name | (Name extends `${infer Value extends boolean | number}` ? Value : never);
