/** Random, so that no file can be made of ids that all collide. */
const SEED = (Math.random() * 2 ** 32) | 0;

/** FNV-1a with a final mix. */
export function hashOf(text: string): number {
  let hash = SEED;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d);
  return hash ^ (hash >>> 13);
}

/**
 * Finds an index by its text. A large table spends its time waiting for memory, and unlike a `Map` this one can be
 * told what will be looked up next.
 */
export class TextIndex {
  /** Pairs of hash and index + 1, probed in line and at most half full. */
  private slots = new Int32Array(16);
  private readonly texts: string[] = [];
  private size = 0;

  /** The text's index, or -1. */
  find(text: string, hash: number): number {
    const { slots, texts } = this;
    const mask = slots.length - 1;
    for (let slot = (hash << 1) & mask; ; slot = (slot + 2) & mask) {
      const index = slots[slot + 1] - 1;
      if (index < 0 || (slots[slot] === hash && texts[index] === text)) return index;
    }
  }

  add(text: string, hash: number, index: number): void {
    this.texts[index] = text;
    if (++this.size * 4 > this.slots.length) this.grow();
    this.place(hash, index + 1);
  }

  /** Reads what `find` will need for these hashes, and returns a number that depends on all it read. */
  fetch(hashes: Int32Array, count: number): number {
    const { slots, texts } = this;
    const mask = slots.length - 1;
    let read = 0;
    for (let at = 0; at < count; at++) read ^= slots[(hashes[at] << 1) & mask];
    for (let at = 0; at < count; at++) {
      const index = slots[((hashes[at] << 1) & mask) + 1] - 1;
      if (index >= 0) read ^= texts[index].length;
    }
    return read;
  }

  private place(hash: number, entry: number): void {
    const { slots } = this;
    const mask = slots.length - 1;
    let slot = (hash << 1) & mask;
    while (slots[slot + 1] !== 0) slot = (slot + 2) & mask;
    slots[slot] = hash;
    slots[slot + 1] = entry;
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new Int32Array(old.length * 2);
    for (let slot = 0; slot < old.length; slot += 2) if (old[slot + 1] !== 0) this.place(old[slot], old[slot + 1]);
  }
}
