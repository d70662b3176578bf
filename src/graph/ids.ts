import { keepRead } from "./prefetch.js";
import { filled } from "./shared.js";
import { hashOf, TextIndex } from "./text-index.js";

/** Names a vertex. A number and its plain spelling, such as `7` and `"7"`, name the same one; `"007"` is another. */
export type Id = string | number;

const MINUS = 0x2d;
const ZERO = 0x30;

export function isId(value: unknown): value is Id {
  return typeof value === "string" || Number.isFinite(value);
}

/** The number that `text` spells, if that is a safe integer which prints as `text` again; otherwise `text`. */
export function idFromText(text: string): Id {
  const start = text.charCodeAt(0) === MINUS ? 1 : 0;
  if (text.length === start || (text.charCodeAt(start) === ZERO && text.length > 1)) return text;
  let number = 0;
  for (let at = start; at < text.length; at++) {
    const digit = text.charCodeAt(at) - ZERO;
    if (digit < 0 || digit > 9) return text;
    number = number * 10 + digit;
  }
  if (number > Number.MAX_SAFE_INTEGER) return text;
  return start === 0 ? number : -number;
}

/** One value for all spellings of an id. */
function keyOf(id: Id): Id {
  if (typeof id === "string") return idFromText(id);
  return Number.isSafeInteger(id) ? id : String(id);
}

/** Orders ids: numbers by value, however they are spelled, then text by code unit. */
export function compareIds(first: Id, second: Id): number {
  const a = typeof first === "string" ? idFromText(first) : first;
  const b = typeof second === "string" ? idFromText(second) : second;
  if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
  return a < b ? -1 : a > b ? 1 : 0;
}

/** How many slots of the direct table one vertex may cost. */
const SLOTS_PER_VERTEX = 8;
/** The most ids that `prepare` takes. */
export const IDS_AT_ONCE = 256;
const hashes = new Int32Array(IDS_AT_ONCE);

/** Numbers ids in the order they come. Small integers, the usual ids of a large graph, skip hashing. */
export class IdIndex {
  private size = 0;
  /** Index + 1 by id. It holds every integer id below its length, and `scattered` holds the other integers. */
  private direct = new Int32Array(0);
  private readonly scattered = new Map<number, number>();
  private readonly texts = new TextIndex();

  /** The id's index, or -1. `hash` is what `prepare` gave for it, if anything. */
  find(id: Id, hash?: number): number {
    if (typeof id === "number" && id >>> 0 === id && id < this.direct.length) return this.direct[id] - 1;
    const key = keyOf(id);
    if (typeof key === "string") return this.texts.find(key, key === id && hash !== undefined ? hash : hashOf(key));
    return this.isDirect(key) ? this.direct[key] - 1 : (this.scattered.get(key) ?? -1);
  }

  /** Gives the next index to an id that has none. */
  add(id: Id): number {
    const key = keyOf(id);
    if (typeof key === "string") {
      this.texts.add(key, hashOf(key), this.size);
      return this.size++;
    }
    if (key >= this.direct.length && key < (this.size + 1) * SLOTS_PER_VERTEX) this.growPast(key);
    if (this.isDirect(key)) this.direct[key] = this.size + 1;
    else this.scattered.set(key, this.size);
    return this.size++;
  }

  /**
   * Brings what the first `count` ids need into the cache, and returns their hashes, valid until the next call. Each
   * pass is a run of independent reads, which wait for memory together and not one after another.
   */
  prepare(ids: readonly Id[], count: number): Int32Array {
    let read = 0;
    for (let at = 0; at < count; at++) {
      const id = ids[at];
      if (typeof id === "string") read ^= id.length;
    }
    for (let at = 0; at < count; at++) {
      const id = ids[at];
      hashes[at] = typeof id === "string" ? hashOf(id) : 0;
    }
    keepRead(read ^ this.texts.fetch(hashes, count));
    return hashes;
  }

  private isDirect(key: number): boolean {
    return key >= 0 && key < this.direct.length;
  }

  private growPast(key: number): void {
    this.direct = filled(new Int32Array(Math.max(key + 1, this.direct.length * 2)), this.direct);
    for (const [other, index] of this.scattered) {
      if (!this.isDirect(other)) continue;
      this.direct[other] = index + 1;
      this.scattered.delete(other);
    }
  }
}
