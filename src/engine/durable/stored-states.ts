import { decode, encode } from "../../codec/codec.js";
import { FlowError } from "../../errors/flow-error.js";
import type { Key } from "../../flow/options.js";
import type { States } from "../steps/states.js";
import type { Journal } from "./journal.js";
import { keyText } from "./key-text.js";

/** By then a node has spent about a second on storing its state. */
const LARGE = { bytes: 50_000, calls: 1000 };

/** The states of one site in a journal. They are read and written at each call, so memory does not grow with the keys. */
export class StoredStates implements States {
  private largeWrites = 0;

  constructor(
    private readonly journal: Journal,
    private readonly site: number,
    private readonly warn?: (message: string) => void,
  ) {}

  get(key: Key, create: () => unknown): unknown {
    const { journal, site } = this;
    const found = journal.guard(() => {
      const bytes = journal.store.getState(site, keyText(key));
      return { state: bytes && decode(bytes) };
    });
    if (!found) throw new FlowError("CANCELLED", "the journal has failed");
    return found.state ?? create();
  }

  prepare(key: Key, state: unknown): () => void {
    const { journal, site } = this;
    const bytes = encode(state, "state");
    if (bytes.length > LARGE.bytes && ++this.largeWrites === LARGE.calls) {
      const size = `${Math.round(bytes.length / 1000)} KB`;
      this.warn?.(`its state is ${size}, and a journal stores it whole at each call. For speed, divide it with key`);
    }
    return () => journal.guard(() => journal.store.setState(site, keyText(key), bytes));
  }
}
