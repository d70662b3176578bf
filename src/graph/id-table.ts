import { type Id, keyOf } from "./ids.js";
import { keepRead } from "./prefetch.js";
import { filled } from "./shared-memory.js";

/** Random, so that no file can be made of ids that all collide. */
const SEED = (Math.random() * 2 ** 32) | 0;
const FNV_PRIME = 0x01000193;
/** Set in every hash, so that none is 0. */
const MEMBER = 1 << 30;
const LONGEST_PREFIX = 128;
/** From this size on a shorter prefix is also halved, so that a large table is rehashed only a few times. */
const COSTLY_TO_REHASH = 4096;

/**
 * A hash table of indexes into a list of ids. A large table spends its time waiting for memory, and unlike a `Map` this
 * one can look for many ids at once. It also holds more than 2²⁴.
 */
export class IdTable {
  /**
   * Linear probing, at most half full. The low bits of a hash choose the slot. It holds the other bits, and in
   * place of the low ones the index + 1.
   */
  private slots = new Int32Array(8);
  /** Each member's hash, by index, and 0 for the other ids. */
  private hashes = new Int32Array(4);
  /** The prefix that all text ids share, as URLs and paths do, is `hashFrom` characters of this. It is not hashed. */
  private prefix: string | undefined;
  private hashFrom = 0;

  constructor(private readonly ids: readonly Id[]) {}

  /** FNV-1a with a final mix. */
  hashOf(key: Id): number {
    let hash = SEED;
    if (typeof key === "string") {
      const { length } = key;
      for (let at = this.hashFrom; at < length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), FNV_PRIME);
    } else {
      hash = Math.imul(hash ^ (key / 2 ** 32), FNV_PRIME);
      hash = Math.imul(hash ^ (hash >>> 16) ^ key, FNV_PRIME);
    }
    hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d);
    return (hash ^ (hash >>> 13)) | MEMBER;
  }

  /** The index of the id with this key, or -1. */
  find(key: Id): number {
    const { slots, ids } = this;
    const hash = this.hashOf(key);
    const mask = slots.length - 1;
    for (let slot = hash & mask; slots[slot] !== 0; slot = (slot + 1) & mask) {
      const index = (slots[slot] & mask) - 1;
      if (((slots[slot] ^ hash) & ~mask) === 0 && keyOf(ids[index]) === key) return index;
    }
    return -1;
  }

  /**
   * Replaces each hash with the index of the id that most likely has it, or -1. The first loop is a run of independent
   * reads, which wait for memory together and not one after another.
   */
  guessAll(hashes: Int32Array, count: number): void {
    const { slots } = this;
    const mask = slots.length - 1;
    let read = 0;
    for (let at = 0; at < count; at++) read ^= slots[hashes[at] & mask];
    keepRead(read);
    for (let at = 0; at < count; at++) {
      const hash = hashes[at];
      let slot = hash & mask;
      while (((slots[slot] ^ hash) & ~mask) !== 0 && slots[slot] !== 0) slot = (slot + 1) & mask;
      hashes[at] = (slots[slot] & mask) - 1;
    }
  }

  add(key: Id, index: number): void {
    if (typeof key === "string") this.narrowPrefix(key);
    if (index >= this.hashes.length) {
      this.hashes = filled(new Int32Array(2 ** (32 - Math.clz32(index))), this.hashes);
      this.placeAll();
    }
    this.hashes[index] = this.hashOf(key);
    this.place(index);
  }

  private narrowPrefix(text: string): void {
    const { prefix } = this;
    if (prefix === undefined) {
      this.prefix = text;
      this.hashFrom = Math.min(text.length, LONGEST_PREFIX);
      return;
    }
    let shared = 0;
    while (shared < this.hashFrom && text.charCodeAt(shared) === prefix.charCodeAt(shared)) shared++;
    if (shared === this.hashFrom) return;
    this.hashFrom = this.ids.length < COSTLY_TO_REHASH ? shared : shared >> 1;
    this.hashes = this.hashes.map((hash, index) => hash && this.hashOf(keyOf(this.ids[index])));
    this.placeAll();
  }

  private place(index: number): void {
    const { slots } = this;
    const hash = this.hashes[index];
    const mask = slots.length - 1;
    let slot = hash & mask;
    while (slots[slot] !== 0) slot = (slot + 1) & mask;
    slots[slot] = (hash & ~mask) | (index + 1);
  }

  private placeAll(): void {
    const { hashes } = this;
    this.slots = new Int32Array(hashes.length * 2);
    for (let index = 0; index < hashes.length; index++) if (hashes[index] !== 0) this.place(index);
  }
}
