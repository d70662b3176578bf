/**
 * Finds the block that holds a key. It is a hash table in memory, which is filled as needed from pages in the file, each
 * for a range of keys. So a small run reads little of a large cache.
 *
 * The index only points: whoever reads an entry compares its whole key, so a stale index can cost no more than a miss.
 */
import { checksum, type CacheFile } from "./file.js";

/** A slot is four words: the first two of the key, the block (0 if the slot is free), and the offset in it. */
const WORDS = 4;
const SLOT_BYTES = WORDS * 4;
/** Pages divide keys by their first 16 bits. */
const PREFIXES = 1 << 16;
/** Two such pages fit in one of SQLite's. */
const PAGE_SLOTS = 250;

interface PageRow {
  readonly low: number;
  readonly high: number;
  readonly crc: number;
  readonly data: Uint8Array;
}

type Range = readonly [low: number, high: number];

export class EntryIndex {
  /** In the order of their keys, so that a page fills one stretch. Memory that is never touched costs nothing. */
  private slots = new Uint32Array(2 * WORDS);
  /** Turns a key's first word into the number of its slot. */
  private shift = 31;
  private size = 0;
  /** How many entries the file holds beside those in the table, at most. They need room too. */
  private unloaded: number;
  /** By prefix, whether its page is in the table. */
  private readonly loaded = new Uint8Array(PREFIXES);

  constructor(
    private readonly file: CacheFile,
    private readonly version: number,
    stored: number,
  ) {
    this.unloaded = stored;
    this.makeRoom();
  }

  /** The slot for a key's first two words. It is valid until the next call. */
  find(first: number, second: number): number {
    if (!this.loaded[first >>> 16]) this.loadPage(first >>> 16);
    return this.probe(first, second);
  }

  /** 0 if the key is not there. */
  blockAt(slot: number): number {
    return this.slots[slot + 2];
  }

  offsetAt(slot: number): number {
    return this.slots[slot + 3];
  }

  /** Of two entries for a key, the one in the later block stays. */
  add(first: number, second: number, block: number, offset: number): void {
    const { slots } = this;
    const slot = this.probe(first, second);
    if (slots[slot + 2] > block) return;
    if (slots[slot + 2] === 0) this.size++;
    slots[slot] = first;
    slots[slot + 1] = second;
    slots[slot + 2] = block;
    slots[slot + 3] = offset;
    this.makeRoom();
  }

  /** Rewrites the pages that lack entries of the blocks after `indexed`, all of which must have been added. */
  save(indexed: number): void {
    const isStale = new Uint8Array(PREFIXES);
    for (let slot = 0; slot < this.slots.length; slot += WORDS) {
      if (this.slots[slot + 2] > indexed) isStale[this.slots[slot] >>> 16] = 1;
    }
    // Read again, since another process may have split them.
    const ranges: Range[] = [];
    for (let prefix = isStale.indexOf(1); prefix >= 0; prefix = isStale.indexOf(1, ranges.at(-1)![1])) {
      ranges.push(this.loadPage(prefix));
    }
    const { bytes, starts } = this.sortByPrefix();
    const write = this.file.db.prepare("INSERT OR REPLACE INTO pages VALUES (?, ?, ?, ?, ?)");
    for (const [start, end] of ranges) {
      // Equal shares, so that a page that has just overflowed leaves no sliver.
      const count = starts[end] - starts[start];
      const share = count / Math.ceil(count / PAGE_SLOTS);
      for (let low = start, high = low + 1; high <= end; high++) {
        if (high < end && starts[high] - starts[low] < share) continue;
        const data = bytes.subarray(starts[low] * SLOT_BYTES, starts[high] * SLOT_BYTES);
        // The driver would bind no bytes as NULL.
        if (data.length > 0) write.run(this.version, low, high, checksum(data, this.version, low, high), data);
        low = high;
      }
    }
  }

  private probe(first: number, second: number): number {
    const { slots } = this;
    const mask = slots.length - 1;
    let slot = (first >>> this.shift) * WORDS;
    while (slots[slot + 2] !== 0 && (slots[slot] !== first || slots[slot + 1] !== second)) slot = (slot + WORDS) & mask;
    return slot;
  }

  /** Keeps a third of the slots free. */
  private makeRoom(): void {
    const old = this.slots;
    const needed = (this.size + this.unloaded) * 1.5;
    if (needed * WORDS <= old.length) return;
    this.shift = Math.clz32(needed);
    this.slots = new Uint32Array(2 ** (32 - this.shift) * WORDS);
    this.size = 0;
    for (let at = 0; at < old.length; at += WORDS)
      if (old[at + 2]) this.add(old[at], old[at + 1], old[at + 2], old[at + 3]);
  }

  /** Returns the range that it covers. Where there is no page, that is the gap between two. */
  private loadPage(prefix: number): Range {
    const { file, version } = this;
    const sql = "SELECT low, high, crc, data FROM pages WHERE version = ? AND low <= ? ORDER BY low DESC LIMIT 1";
    const page = file.db.prepare<PageRow>(sql).get(version, prefix);
    if (page) file.verify(page.crc, page.data, version, page.low, page.high);
    let range: Range;
    if (page && prefix < page.high) {
      if (!this.loaded[prefix]) this.unloaded = Math.max(0, this.unloaded - page.data.length / SLOT_BYTES);
      const view = new DataView(page.data.buffer, page.data.byteOffset, page.data.length);
      const word = (at: number): number => view.getUint32(at, true);
      for (let at = 0; at < page.data.length; at += SLOT_BYTES)
        this.add(word(at), word(at + 4), word(at + 8), word(at + 12));
      range = [page.low, page.high];
    } else {
      const [next] = file.db.column<number>(
        "SELECT min(low) FROM pages WHERE version = ? AND low > ?",
        version,
        prefix,
      );
      range = [page?.high ?? 0, next ?? PREFIXES];
    }
    this.loaded.fill(1, ...range);
    return range;
  }

  /** The slots as pages hold them, and the number of slots before each prefix. */
  private sortByPrefix(): { bytes: Uint8Array; starts: Uint32Array } {
    const { slots } = this;
    const starts = new Uint32Array(PREFIXES + 1);
    for (let slot = 0; slot < slots.length; slot += WORDS) if (slots[slot + 2]) starts[(slots[slot] >>> 16) + 1]++;
    for (let prefix = 0; prefix < PREFIXES; prefix++) starts[prefix + 1] += starts[prefix];
    const next = starts.slice();
    const view = new DataView(new ArrayBuffer(this.size * SLOT_BYTES));
    for (let slot = 0; slot < slots.length; slot += WORDS) {
      if (slots[slot + 2] === 0) continue;
      const at = next[slots[slot] >>> 16]++ * SLOT_BYTES;
      for (let word = 0; word < WORDS; word++) view.setUint32(at + word * 4, slots[slot + word], true);
    }
    return { bytes: new Uint8Array(view.buffer), starts };
  }
}
