import { preview } from "../../errors/message.js";
import type { Properties } from "../columns.js";
import { GraphError } from "../errors.js";
import type { Graph } from "../graph.js";
import { allIndexes } from "../order.js";
import { Processor, type Share } from "../processor.js";
import { filled, sharedFloats, sharedInts, sharedMemory } from "../shared-memory.js";
import { Vertex } from "../vertex.js";
import {
  clearMail,
  emptyMail,
  holdsNumber,
  isSparse,
  type Mail,
  moveNumbers,
  postListed,
  type Reducer,
} from "./mail.js";
import { NEUTRAL, type ProgramState, reduce, setValue, valueAt } from "./state.js";
import { type ProgramSpec, Step, type Superstep } from "./step.js";

type Result<Value, Output extends string> = Graph<Properties & Record<Output, Value>>;

/** A thread's state for one round. It remembers its vertices, so that their values can be taken back. */
interface Part extends ProgramState {
  readonly vertices: Int32Array;
}

/**
 * The processor for iterative work. In each round, which is one cycle, `compute` runs at every active vertex: it reads
 * the messages of the last round, changes its value, sends messages, and may vote to halt. All start active.
 */
export abstract class VertexProgram<Value = number, Message = number, Output extends string = string> extends Processor<
  ProgramState,
  Result<Value, Output>
> {
  override readonly order = "any";
  /** The property under which the result holds each vertex's last value. */
  readonly output: Output = "value" as Output;
  /** Folds the messages for one vertex into one. A function must be associative, and leave its arguments as they are. */
  declare readonly combiner?: Reducer | ((a: Message, b: Message) => Message);
  /** Totals over the whole graph, by name. Those of the last round become properties of the result. */
  readonly aggregators: Readonly<Record<string, Reducer>> = {};
  #checkedSpec: ProgramSpec<Message> | undefined;
  readonly #broadcasts: number[] = [];
  /** Each thread's outbox. It is empty between rounds, and so no part of the state. */
  readonly #outboxes = new WeakMap<ProgramState, Mail[]>();

  /** The value that a vertex starts with. */
  abstract initial(vertex: Vertex, graph: Graph): Value;

  /** One vertex's turn in one round. */
  abstract compute(vertex: Vertex, step: Superstep<Value, Message>): void;

  start(graph: Graph): ProgramState {
    const count = graph.vertexCount;
    const { reducer } = this.#spec;
    const state: ProgramState = {
      round: 0,
      numbers: sharedFloats(count),
      others: new Map(),
      awake: new Uint8Array(sharedMemory(count)).fill(1),
      active: filled(sharedInts(count), allIndexes(count)),
      activeCount: count,
      inbox: emptyMail(count, reducer),
      outbox: emptyMail(count, reducer),
      totals: this.#neutralTotals(),
      lastTotals: this.#neutralTotals(),
    };
    for (let index = 0; index < count; index++) setValue(state, index, this.initial(new Vertex(graph, index), graph));
    return state;
  }

  /** @internal */
  override activeVertices(state: ProgramState): Int32Array {
    return state.active.subarray(0, state.activeCount);
  }

  override visitBatch(indexes: Int32Array, state: ProgramState, graph: Graph): void {
    const step = new Step<Value, Message>(this.#spec, state, graph, this.#broadcasts);
    const { awake } = state;
    for (let at = 0; at < indexes.length; at++) {
      const index = indexes[at];
      if (awake[index] === 0) continue;
      step.index = index;
      const returned: unknown = this.compute(new Vertex(graph, index), step);
      if (returned !== undefined) this.refusePromise(returned, "compute");
    }
    step.deliver();
  }

  override fork(state: ProgramState, { index, vertices }: Share): ProgramState {
    const outboxes = this.#outboxes.get(state) ?? [];
    this.#outboxes.set(state, outboxes);
    const part: Part = {
      ...state,
      vertices,
      others: pick(state.others, vertices),
      inbox: { ...state.inbox, lists: pick(state.inbox.lists, vertices) },
      outbox: (outboxes[index] ??= emptyMail(state.numbers.length, this.#spec.reducer)),
      totals: this.#neutralTotals(),
    };
    return part;
  }

  override merge(state: ProgramState, part: ProgramState): void {
    const { reducer, combine, reducers } = this.#spec;
    if (state.others.size > 0 || part.others.size > 0) {
      for (const vertex of (part as Part).vertices) setValue(state, vertex, valueAt(part, vertex));
    }
    if (reducer) moveNumbers(state.outbox, part.outbox, reducer);
    for (const [target, messages] of part.outbox.lists) {
      for (const message of messages) postListed(state.outbox, target, message as Message, combine);
    }
    state.totals = reducers.map((kind, slot) => reduce(kind, state.totals[slot], part.totals[slot]));
  }

  override endCycle(state: ProgramState): void {
    const { reducer } = this.#spec;
    // A cycle that comes after all have halted leaves the last round's totals as they are.
    if (state.activeCount === 0) return;
    if (reducer && !isSparse(state.outbox)) wakeByScan(state, reducer);
    else wakeByList(state);
    clearMail(state.inbox, reducer);
    [state.inbox, state.outbox] = [state.outbox, state.inbox];
    state.lastTotals = state.totals;
    state.totals = this.#neutralTotals();
    state.round++;
  }

  override isDone(state: ProgramState): boolean {
    return state.activeCount === 0;
  }

  finish(state: ProgramState, graph: Graph): Result<Value, Output> {
    const { numbers, others, lastTotals } = state;
    const values = others.size === 0 ? numbers : Array.from(numbers, (_, vertex) => valueAt(state, vertex));
    const totals = Object.fromEntries(this.#spec.names.map((name, slot) => [name, lastTotals[slot]]));
    return graph.withVertexProperty(this.output, values as ArrayLike<Value>).withProperties(totals);
  }

  #neutralTotals(): number[] {
    return this.#spec.reducers.map((reducer) => NEUTRAL[reducer]);
  }

  /** Read on first use, since a subclass sets its fields after this constructor has run. */
  get #spec(): ProgramSpec<Message> {
    if (this.#checkedSpec) return this.#checkedSpec;
    const { combiner, aggregators } = this;
    const program = this.constructor.name;
    const [reducer, combine] = typeof combiner === "function" ? [undefined, combiner] : [combiner, undefined];
    const reducers = Object.values(aggregators);
    for (const kind of reducer === undefined ? reducers : [reducer, ...reducers]) {
      if (Object.hasOwn(NEUTRAL, kind)) continue;
      throw new GraphError("INVALID_PROCESSOR", `${program} names ${preview(kind)}; use "sum", "min" or "max"`);
    }
    return (this.#checkedSpec = { program, reducer, combine, names: Object.keys(aggregators), reducers });
  }
}

function pick<T>(all: Map<number, T>, vertices: Int32Array): Map<number, T> {
  const picked = new Map<number, T>();
  if (all.size > 0) for (const vertex of vertices) if (all.has(vertex)) picked.set(vertex, all.get(vertex)!);
  return picked;
}

function wakeByScan(state: ProgramState, reducer: Reducer): void {
  const { awake, active } = state;
  const { numbers } = state.outbox;
  if (state.activeCount === awake.length && !awake.includes(0)) return;
  let count = 0;
  for (let vertex = 0; vertex < awake.length; vertex++) {
    if (awake[vertex] === 0 && !holdsNumber(numbers[vertex], reducer)) continue;
    awake[vertex] = 1;
    active[count++] = vertex;
  }
  state.activeCount = count;
}

/** Costs only as much as the round did, so a wave along a path of a million vertices stays linear. */
function wakeByList(state: ProgramState): void {
  const { awake, active, outbox } = state;
  let count = 0;
  for (let at = 0; at < state.activeCount; at++) if (awake[active[at]] === 1) active[count++] = active[at];
  const stayed = count;
  const wake = (vertex: number): void => {
    if (awake[vertex] === 0) active[count++] = vertex;
    awake[vertex] = 1;
  };
  for (let at = 0; at < outbox.sent; at++) wake(outbox.recipients[at]);
  for (const vertex of outbox.lists.keys()) wake(vertex);
  if (count > stayed && count > 1) active.subarray(0, count).sort();
  state.activeCount = count;
}
