import { LONGEST_ARRAY } from "./columns.js";
import { GraphError } from "./errors.js";
import { IdTable } from "./id-table.js";
import { type Id, keyOf } from "./ids.js";
import { keepRead } from "./prefetch.js";
import { filled } from "./shared-memory.js";

/** The most ids that `internAll` takes. */
export const IDS_AT_ONCE = 512;
/** How many slots of the direct table one vertex may cost. */
const SLOTS_PER_VERTEX = 8;
const guesses = new Int32Array(IDS_AT_ONCE);

const isSmall = (id: Id, bound: number): id is number => typeof id === "number" && id >>> 0 === id && id < bound;

/** Numbers ids in the order they come. Small integers, the usual ids of a large graph, skip hashing. */
export class IdIndex {
  /** Each id as it was first spelled. */
  readonly ids: Id[] = [];
  /** Index + 1 by id. An id that came before this was long enough is in `table`, and is copied here when next found. */
  private direct = new Int32Array(0);
  private readonly table = new IdTable(this.ids);

  /** `keep` gives what is stored for a new text id. */
  constructor(private readonly keep?: (text: string) => string) {}

  /** The id's index, or -1. */
  find(id: Id): number {
    const key = keyOf(id);
    const { direct } = this;
    if (!isSmall(key, direct.length)) return this.table.find(key);
    return (direct[key] ||= this.table.find(key) + 1) - 1;
  }

  /** The id's index, which is the next one if the id is new. */
  intern(id: Id): number {
    const known = this.find(id);
    return known >= 0 ? known : this.add(id);
  }

  /** Interns the first `count` of `ids`, in order, and writes their indexes to `indexes` from `start` on. */
  internAll(ids: readonly Id[], count: number, indexes: Int32Array, start: number): void {
    if (isSmall(ids[0], this.direct.length)) this.internSmall(ids, count, indexes, start);
    else this.internHashed(ids, count, indexes, start);
  }

  /** Right for any ids, and fast for small integers. */
  private internSmall(ids: readonly Id[], count: number, indexes: Int32Array, start: number): void {
    const { direct } = this;
    for (let at = 0; at < count; at++) {
      const id = ids[at];
      guesses[at] = isSmall(id, direct.length) ? direct[id] : 0;
    }
    for (let at = 0; at < count; at++) indexes[start + at] = guesses[at] > 0 ? guesses[at] - 1 : this.intern(ids[at]);
  }

  /** Right for any ids, and fast for those in `table`. */
  private internHashed(ids: readonly Id[], count: number, indexes: Int32Array, start: number): void {
    const { table, ids: known } = this;
    for (let at = 0; at < count; at++) guesses[at] = table.hashOf(ids[at]);
    table.guessAll(guesses, count);
    let texts = 0;
    for (let at = 0; at < count; at++) if (guesses[at] >= 0 && typeof known[guesses[at]] === "string") texts++;
    keepRead(texts);
    for (let at = 0; at < count; at++) {
      const guess = guesses[at];
      indexes[start + at] = guess >= 0 && Object.is(known[guess], ids[at]) ? guess : this.intern(ids[at]);
    }
  }

  private add(id: Id): number {
    const index = this.ids.length;
    if (index === LONGEST_ARRAY)
      throw new GraphError("INVALID_GRAPH", `A graph holds at most ${LONGEST_ARRAY} vertices`);
    if (this.keep && typeof id === "string") id = this.keep(id);
    this.ids.push(id);
    const key = keyOf(id);
    if (isSmall(key, (index + 1) * SLOTS_PER_VERTEX) && key >= this.direct.length) {
      this.direct = filled(new Int32Array(Math.max(key + 1, this.direct.length * 2)), this.direct);
    }
    if (isSmall(key, this.direct.length)) this.direct[key] = index + 1;
    else this.table.add(key, index);
    return index;
  }
}
