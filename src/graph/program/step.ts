import { preview } from "../../errors/message.js";
import { GraphError } from "../errors.js";
import type { Graph } from "../graph.js";
import type { Id } from "../ids.js";
import type { Adjacency } from "../structure.js";
import type { Vertex } from "../vertex.js";
import { holdsNumber, postListed, postNumber, type Reducer } from "./mail.js";
import { type ProgramState, reduce, setValue, valueAt } from "./state.js";

/** What one vertex can see and do in one round. It is valid only during that call of `compute`. */
export interface Superstep<Value = number, Message = number> {
  /** The round, from 0. */
  readonly round: number;
  readonly vertexCount: number;
  /** This vertex's value: assign to change it. */
  value: Value;
  /** What was sent to this vertex in the last round: with a combiner, one message at most. */
  readonly messages: readonly Message[];
  /** The first of `messages`, and so with a combiner all there is, at no cost for an array. */
  readonly message: Message | undefined;
  /** Sends a message that arrives, and wakes its recipient, in the next round. */
  send(to: Vertex | Id, message: Message): void;
  /** Sends a message along each edge that leaves this vertex. */
  sendToSuccessors(message: Message): void;
  /** Sends a message back along each edge that enters this vertex. */
  sendToPredecessors(message: Message): void;
  /** Gives a number to one of the program's `aggregators`. */
  aggregate(name: string, value: number): void;
  /** What an aggregator came to in the last round. With nothing given: 0, `Infinity` (min) or `-Infinity` (max). */
  aggregated(name: string): number;
  /** Lets this vertex sleep until a message wakes it. The run ends when all sleep. */
  voteToHalt(): void;
}

/** A program's declarations, checked and laid out for the inner loop. */
export interface ProgramSpec<Message> {
  readonly program: string;
  readonly reducer: Reducer | undefined;
  readonly combine: ((a: Message, b: Message) => Message) | undefined;
  readonly names: readonly string[];
  readonly reducers: readonly Reducer[];
}

const oneTarget = new Int32Array(1);

/**
 * One object serves a whole batch: `index` moves from vertex to vertex. The members that most programs call are kept
 * small, so that V8 inlines them all into `compute`.
 */
export class Step<Value, Message> implements Superstep<Value, Message> {
  index = 0;
  readonly round: number;
  readonly vertexCount: number;
  private readonly values: Float64Array;
  private readonly inbox: Float64Array;
  private readonly isSum: boolean;
  /** Whether every value was a number when this step was made, and has been since. */
  private onlyNumbers: boolean;
  /** How many entries of `broadcasts` are in use. */
  private waiting = 0;

  constructor(
    private readonly spec: ProgramSpec<Message>,
    private readonly state: ProgramState,
    private readonly graph: Graph,
    /** Room for pairs of a sender and a number for its successors, which a loop of their own delivers much faster. */
    private readonly broadcasts: number[],
  ) {
    this.round = state.round;
    this.vertexCount = state.numbers.length;
    this.values = state.numbers;
    this.inbox = state.inbox.numbers;
    this.isSum = spec.reducer === "sum";
    this.onlyNumbers = state.others.size === 0;
  }

  get value(): Value {
    return (this.onlyNumbers ? this.values[this.index] : valueAt(this.state, this.index)) as Value;
  }

  set value(value: Value) {
    if (this.onlyNumbers && typeof value === "number") this.values[this.index] = value;
    else this.setAnyValue(value);
  }

  get messages(): readonly Message[] {
    if (!this.spec.reducer) return (this.state.inbox.lists.get(this.index) ?? []) as Message[];
    const { message } = this;
    return message === undefined ? [] : [message];
  }

  get message(): Message | undefined {
    if (!this.isSum) return this.anyMessage();
    const number = this.inbox[this.index];
    return number === 0 ? this.anyMessage() : (number as Message);
  }

  send(to: Vertex | Id, message: Message): void {
    oneTarget[0] = (typeof to === "object" ? to : this.graph.vertex(to)).index;
    this.post(oneTarget, 0, 1, message);
  }

  sendToSuccessors(message: Message): void {
    if (!this.spec.reducer || typeof message !== "number" || Number.isNaN(message)) {
      return this.postAlong(this.graph.outgoing, message);
    }
    this.broadcasts[this.waiting++] = this.index;
    this.broadcasts[this.waiting++] = message;
  }

  sendToPredecessors(message: Message): void {
    this.postAlong(this.graph.structure.incoming, message);
  }

  aggregate(name: string, value: number): void {
    const slot = this.slotOf(name);
    const { totals } = this.state;
    if (typeof value !== "number") throw this.invalid(`gave ${preview(value)} to ${name}, which takes numbers`);
    totals[slot] = reduce(this.spec.reducers[slot], totals[slot], value);
  }

  aggregated(name: string): number {
    return this.state.lastTotals[this.slotOf(name)];
  }

  voteToHalt(): void {
    this.state.awake[this.index] = 0;
  }

  /** Puts the waiting broadcasts in the outbox. Call it when the batch ends. */
  deliver(): void {
    const { broadcasts, waiting } = this;
    const { offsets, neighbors } = this.graph.outgoing;
    const { outbox } = this.state;
    const reducer = this.spec.reducer!;
    this.waiting = 0;
    for (let at = 0; at < waiting; at += 2) {
      const sender = broadcasts[at] | 0;
      postNumber(outbox, reducer, neighbors, offsets[sender], offsets[sender + 1], broadcasts[at + 1]);
    }
  }

  private setAnyValue(value: Value): void {
    this.onlyNumbers = false;
    setValue(this.state, this.index, value);
  }

  private anyMessage(): Message | undefined {
    const { reducer } = this.spec;
    if (!reducer) return this.state.inbox.lists.get(this.index)?.[0] as Message | undefined;
    const number = this.inbox[this.index];
    return holdsNumber(number, reducer) ? (number as Message) : undefined;
  }

  private postAlong({ offsets, neighbors }: Adjacency, message: Message): void {
    const start = offsets[this.index];
    const end = offsets[this.index + 1];
    if (start < end) this.post(neighbors, start, end, message);
  }

  private post(targets: Int32Array, start: number, end: number, message: Message): void {
    const { reducer, combine } = this.spec;
    const { outbox } = this.state;
    if (!reducer) {
      for (let at = start; at < end; at++) postListed(outbox, targets[at], message, combine);
    } else if (typeof message === "number" && !Number.isNaN(message)) {
      // Sums are added in the order they were sent, wherever a batch happens to end.
      if (this.waiting > 0) this.deliver();
      postNumber(outbox, reducer, targets, start, end, message);
    } else {
      throw this.invalid(`sent ${preview(message)}, but the combiner "${reducer}" takes numbers`);
    }
  }

  private slotOf(name: string): number {
    const { names } = this.spec;
    for (let slot = 0; slot < names.length; slot++) if (names[slot] === name) return slot;
    throw this.invalid(`used the aggregator ${preview(name)}, which is not among its aggregators`);
  }

  private invalid(problem: string): GraphError {
    const place = `${this.spec.program}, at vertex ${preview(this.graph.structure.ids[this.index])},`;
    return new GraphError("INVALID_PROCESSOR", `${place} ${problem}`);
  }
}
