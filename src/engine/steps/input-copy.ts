/** A class instance cannot be copied for a retry, so a retry is refused if the failed attempt has changed one. */
import { copy } from "../../codec/copy.js";
import { messageOf } from "../../errors/message.js";
import { Graph } from "../../graph/graph.js";
import { contentsOf, costOfReading, hasChanged, isActive } from "../../support/instance-contents.js";

/** An instance that reaches more keys and values than this is too slow to read at each call, if calls share it. */
const LARGE = 2000;
/** No more than this is read of one. What is larger is an index that flows share, and no item's own data. */
const MOST_READ = 1_000_000;

/** Two calls of one step have got the object, so it is shared on purpose. */
const SHARED = -1;
/** By a step's address, and for each object that a large instance reaches: the one call that has got it, or `SHARED`. */
const takers = new Map<string, WeakMap<object, number>>();
let calls = 0;

interface Reading {
  readonly instance: object;
  /** Of each object that it reaches. */
  readonly contents: Map<object, unknown[]>;
}

/** Copies a step's input, and remembers what the class instances in it held. */
export class InputCopy {
  private readonly call = calls++;
  private readonly readings: Reading[] = [];

  constructor(
    private readonly address: string,
    /** A retry is no further call that shares the input. */
    private readonly isRetry: boolean,
  ) {}

  /** Copies a value, and takes note of the instances that the copy shares with it. */
  copy<Value>(value: Value): Value {
    return copy(value, (instance) => this.read(instance));
  }

  /** The error to fail with, if one of them may have changed. `thrown` is what the attempt failed with. */
  refusalToRetry(thrown: unknown): Error | undefined {
    const changed = this.readings.find((reading) => this.showsChange(reading));
    if (!changed) return undefined;
    return new TypeError(
      `${messageOf(thrown)}. It is not retried, since the ${changed.instance.constructor?.name} in its input has changed, ` +
        "and a class instance cannot be copied. Use plain data, or add share: true if a retry may see the change",
      { cause: thrown },
    );
  }

  /** Leaves out what other calls have got too, and all that lies behind it. */
  private showsChange({ instance, contents }: Reading): boolean {
    const objects = new Set([instance]);
    for (const object of objects) {
      const before = contents.get(object);
      if (before === undefined || this.isShared(object)) continue;
      if (hasChanged(object, before)) return true;
      addObjects(objects, before);
    }
    return false;
  }

  private read(instance: object): void {
    const objects = new Set([instance]);
    const contents = new Map<object, unknown[]>();
    let cost = 0;
    let isClient = false;
    for (const object of objects) {
      if ((isClient = isActive(object))) break;
      if (object instanceof Graph || this.isShared(object)) continue;
      const own = (cost += costOfReading(object)) > MOST_READ ? undefined : contentsOf(object);
      if (own === undefined) break;
      contents.set(object, own);
      cost += own.length;
      addObjects(objects, own);
    }
    if (cost > LARGE && !this.isRetry) {
      const known = takers.get(this.address) ?? new WeakMap<object, number>();
      takers.set(this.address, known);
      for (const object of contents.keys()) known.set(object, isClient ? SHARED : this.call);
    }
    if (!isClient) this.readings.push({ instance, contents });
  }

  /** Notes that this call has got the object, and says whether another has too. */
  private isShared(object: object): boolean {
    const taker = takers.get(this.address)?.get(object);
    if (taker === undefined || taker === this.call || this.isRetry) return taker === SHARED;
    takers.get(this.address)!.set(object, SHARED);
    return true;
  }
}

function addObjects(objects: Set<object>, values: readonly unknown[]): void {
  for (const value of values) if (Object(value) === value) objects.add(value as object);
}
