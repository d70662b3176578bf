/** A class instance cannot be copied for a retry, so a retry is refused if the failed attempt has changed one. */
import { copy } from "../../codec/copy.js";
import { messageOf } from "../../errors/message.js";
import { Graph } from "../../graph/graph.js";
import { contentsOf, costOfReading, hasChanged, isActive } from "../../support/instance-contents.js";

/** An instance that reaches more keys and values than this is too slow to read at each call, if calls share it. */
const LARGE = 2000;
/** One that reaches more than this is not read to its end. */
const TOO_LARGE = 200_000;

/** What is known of the objects that one large instance reaches. */
interface Sharing {
  /** By a step's address, the first call that got them. */
  readonly firstCalls: Map<string, number>;
  /** Once two calls of one step have, they are shared on purpose, as an index is, and count as a client. */
  isShared: boolean;
}

const largeObjects = new WeakMap<object, Sharing>();
let calls = 0;

interface Reading {
  readonly instance: object;
  /** Of each object that it reaches, unless there are too many. */
  readonly contents: Map<object, unknown[]> | undefined;
  readonly sharing: Sharing | undefined;
}

/** Copies a step's input, and remembers what the class instances in it held. */
export class InputCopy {
  private readonly call = calls++;
  private readonly readings: Reading[] = [];

  constructor(
    /** The step's, or `undefined` for a retry, which is no further call that shares the input. */
    private readonly address: string | undefined,
  ) {}

  /** Copies a value, and takes note of the instances that the copy shares with it. */
  copy<Value>(value: Value): Value {
    return copy(value, (instance) => this.read(instance));
  }

  /** The error to fail with, if one of them may have changed. `thrown` is what the attempt failed with. */
  refusalToRetry(thrown: unknown): Error | undefined {
    const changed = this.readings.find(
      ({ contents, sharing }) => !sharing?.isShared && (!contents || [...contents].some(hasChanged)),
    );
    if (!changed) return undefined;
    const problem = changed.contents ? "has changed" : "is too large to check for changes";
    return new TypeError(
      `${messageOf(thrown)}. It is not retried, since the ${changed.instance.constructor?.name} in its input ${problem}, ` +
        "and a class instance cannot be copied. Use plain data, or add share: true if a retry may see the change",
      { cause: thrown },
    );
  }

  private read(instance: object): void {
    const objects = new Set([instance]);
    const contents = new Map<object, unknown[]>();
    let sharing: Sharing | undefined;
    let cost = 0;
    let isClient = false;
    for (const object of objects) {
      if ((isClient = isActive(object))) break;
      const known = largeObjects.get(object);
      if (object instanceof Graph || (known && this.shares(known))) continue;
      sharing ??= known;
      const own = (cost += costOfReading(object)) > TOO_LARGE ? [] : contentsOf(object);
      contents.set(object, own);
      if ((cost += own.length) > TOO_LARGE) break;
      for (const value of own) if (Object(value) === value) objects.add(value as object);
    }
    if (cost > LARGE) {
      this.shares((sharing ??= { firstCalls: new Map(), isShared: isClient }));
      for (const object of contents.keys()) largeObjects.set(object, sharing);
    }
    if (!isClient) this.readings.push({ instance, contents: cost > TOO_LARGE ? undefined : contents, sharing });
  }

  /** Notes that this call has got the objects, and says whether another has too. */
  private shares(sharing: Sharing): boolean {
    const { address, call } = this;
    if (address === undefined || sharing.isShared) return sharing.isShared;
    if (!sharing.firstCalls.has(address)) sharing.firstCalls.set(address, call);
    return (sharing.isShared = sharing.firstCalls.get(address) !== call);
  }
}
