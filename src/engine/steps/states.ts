import { isDeepStrictEqual } from "node:util";
import { copy } from "../../codec/copy.js";
import { KeyedQuotas, type Quota } from "../../components/resources/quota.js";
import { preview } from "../../errors/message.js";
import type { Context } from "../../flow/context.js";
import { checkedKey } from "../../flow/key.js";
import type { Behaviour } from "../../flow/node.js";
import type { Key } from "../../flow/options.js";
import { notAwaitable } from "../../support/thenable.js";
import type { Table } from "../core/recorder.js";

type StatefulFunction = (state: unknown, value: unknown, context: Context) => unknown;

/** The states of one stateful node, in a journal's table or else in memory. */
export class States {
  /** A quota of one for each key is what serves one flow at a time. */
  readonly turns = new KeyedQuotas({ concurrency: 1 });
  readonly memory = new Map<Key, unknown>();

  constructor(
    readonly behaviour: Behaviour,
    readonly table: Table | undefined,
    /** Whether a failed attempt must leave no trace. Without a table, that costs a copy of the state for each attempt. */
    readonly rollsBack: boolean,
  ) {}

  /** Throws what `key` throws. */
  accessFor(input: unknown): StateAccess {
    const { key } = this.behaviour.options;
    return new StateAccess(this, key && checkedKey(key(input), "key"));
  }
}

/** One call's use of one state. */
export class StateAccess {
  private state: unknown = undefined;
  readonly turn = this.quota.bind(this);

  constructor(
    private readonly states: States,
    private readonly key: Key,
  ) {}

  private quota(): Quota {
    return this.states.turns.get(this.key);
  }

  call(input: unknown, context: Context): unknown {
    const { behaviour, table, rollsBack } = this.states;
    this.state = undefined;
    const stored = this.read();
    this.state = rollsBack && !table ? copyOfState(stored) : stored;
    return (behaviour.fn as StatefulFunction)(this.state, input, context);
  }

  /** Throws if the state cannot be kept, and otherwise returns the function that keeps it. */
  prepare(): () => void {
    const { key, state } = this;
    const { table, memory } = this.states;
    return table ? table.prepare(key, state) : () => memory.set(key, state);
  }

  /**
   * Keeps or discards what a failed attempt did, and returns whether a journal now holds a change that it made.
   * Unless the flow `goesOn`, a journal keeps nothing, since a resumed run makes the call afresh.
   */
  afterFailure(goesOn: boolean): boolean {
    const { table, rollsBack } = this.states;
    if (this.state === undefined || rollsBack || (table && !goesOn)) return false;
    const hasChanged = table !== undefined && !isDeepStrictEqual(this.state, this.read());
    this.prepare()();
    return hasChanged;
  }

  private read(): unknown {
    const { table, memory, behaviour } = this.states;
    return (table ?? memory).get(this.key) ?? checkedState(behaviour.createState!());
  }
}

/** A node changes its state in place, so a number or a string would silently stay as it began. */
function checkedState(state: unknown): unknown {
  if (typeof state === "object" || typeof state === "function" || state === undefined) {
    return notAwaitable(state, "the function that makes the state");
  }
  throw new TypeError(
    `the state is ${preview(state)}, which cannot be changed in place. Wrap it: () => ({ value: … })`,
  );
}

function copyOfState(state: unknown): unknown {
  return copy(state, (shared) => {
    throw new TypeError(
      `the state ${shared === state ? "is" : "holds"} ${preview(shared)}, which cannot be copied, so a retry would see what the failed attempt changed. ` +
        "Use plain data, and a resource for a client. Or add share: true if that does no harm",
    );
  });
}
