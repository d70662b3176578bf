/** The entries of one version of a step: bytes by key. New ones wait in memory until they are written together. */
import { digest } from "../../support/digest.js";
import { BLOCK_BYTES, endOf, hasKey, OpenBlock, valueAt, wordOf, type Block } from "./block.js";
import { EntryIndex } from "./entry-index.js";
import { checksum, type CacheFile } from "./file.js";

/** What a row of `versions` says about its entries. */
export interface Label {
  readonly kind: "step" | "distinct";
  readonly name: string;
  readonly version: string;
  readonly params: string;
  /** JSON. */
  readonly parts: string;
  readonly address: string;
  /** When the last run that used it began. */
  readonly used: number;
}

interface BlockRow {
  readonly id: number;
  readonly time: number;
  readonly crc: number;
  readonly data: Uint8Array;
}

/** Blocks that were read are kept up to this size, since rows in another order come back to them. */
const KEPT_BYTES = 128 * 1024 * 1024;
/** Each run starts by reading the blocks that the index's pages do not cover. This much is quicker than rewriting those. */
const UNINDEXED_BYTES = 1024 * 1024;
/** Reading a block's row costs as much as reading this many bytes. */
const ROW_COST_BYTES = 500;

/** The same in every process, so that none has to ask the file for it. */
export function versionId({ kind, name, version, params }: Label): number {
  return parseInt(digest(JSON.stringify([kind, name, version, params])).slice(0, 13), 16);
}

export class Entries {
  readonly id: number;
  waitingBytes = 0;
  /** The last block that this process knows of. The index has the entries of all up to it. */
  lastBlock: number;
  private readonly index: EntryIndex;
  private readonly waitingBlocks: OpenBlock[] = [];
  /** For each key, the position of its block in `waitingBlocks` times `BLOCK_BYTES`, plus its offset. */
  private readonly waiting = new Map<string, number>();
  private readonly kept = new Map<number, Block>();
  private lastRead: { readonly id: number; readonly block: Block } | undefined;
  private keptBytes = 0;
  private unindexedBytes = 0;

  constructor(
    private readonly file: CacheFile,
    private readonly label: Label,
  ) {
    this.id = versionId(label);
    const [stored = 0] = file.db.column<number>("SELECT entries FROM versions WHERE id = ?", this.id);
    this.index = new EntryIndex(file, this.id, stored);
    this.lastBlock = this.lastIndexed();
    this.catchUp();
  }

  /** A view of the value, if there is one that was made at `since` or later. */
  get(key: string, since: number): Buffer | undefined {
    const position = this.waiting.size > 0 ? this.waiting.get(key) : undefined;
    let block: Block | undefined;
    let offset;
    if (position === undefined) {
      const slot = this.index.find(wordOf(key, 0), wordOf(key, 4));
      const id = this.index.blockAt(slot);
      if (id === 0) return undefined;
      offset = this.index.offsetAt(slot);
      block = this.kept.get(id) ?? this.read(id);
    } else {
      offset = position % BLOCK_BYTES;
      block = this.waitingBlocks[Math.floor(position / BLOCK_BYTES)];
    }
    return block && block.time >= since && hasKey(block.data, offset, key) ? valueAt(block.data, offset) : undefined;
  }

  add(key: string, value: Uint8Array): void {
    const blocks = this.waitingBlocks;
    if (!blocks.at(-1)?.hasRoomFor(value)) {
      blocks.push(new OpenBlock(value));
      this.waitingBytes += blocks.at(-1)!.data.length;
    }
    this.waiting.set(key, (blocks.length - 1) * BLOCK_BYTES + blocks.at(-1)!.append(key, value));
  }

  /** Learns of the blocks that other processes have written. Returns whether there were any. */
  catchUp(): boolean {
    const { file, id: version, lastBlock } = this;
    const sql = "SELECT id, time, crc, data FROM blocks WHERE version = ? AND id > ? ORDER BY id LIMIT 100";
    for (let rows; (rows = file.db.prepare<BlockRow>(sql).all(version, this.lastBlock)).length > 0;) {
      for (const row of rows) this.addToIndex(row.id, this.verified(row).data);
    }
    return this.lastBlock > lastBlock;
  }

  /** Writes the waiting entries. Call it in a transaction, and use this no more if that fails. */
  write(): void {
    if (this.waitingBytes === 0) return;
    const { id: version, file } = this;
    this.catchUp();
    const insert = file.db.prepare("INSERT INTO blocks (version, time, entries, crc, data) VALUES (?, ?, ?, ?, ?)");
    let [count, bytes] = [0, 0];
    for (const { time, entries, length, data: buffer } of this.waitingBlocks) {
      const data = buffer.subarray(0, length);
      this.addToIndex(insert.run(version, time, entries, checksum(data, version, time), data).lastInsertRowid, data);
      count += entries;
      bytes += length;
    }
    const update = file.db.prepare("UPDATE versions SET entries = entries + ?, bytes = bytes + ? WHERE id = ?");
    if (update.run(count, bytes, version).changes === 0) {
      const { kind, name, version: text, params, parts, address, used } = this.label;
      const create = file.db.prepare("INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)");
      create.run(version, kind, name, text, params, parts, address, used, count, bytes);
    }
    this.discardWaiting();
  }

  discardWaiting(): void {
    this.waitingBlocks.length = this.waitingBytes = 0;
    this.waiting.clear();
  }

  get needsIndexing(): boolean {
    return this.unindexedBytes > UNINDEXED_BYTES;
  }

  /** Brings the index's pages up to date. Call it in a transaction. */
  saveIndex(): void {
    this.catchUp();
    const { changes } = this.file.db.prepare("UPDATE versions SET indexed = indexed WHERE id = ?").run(this.id);
    // Another process has pruned the whole version.
    if (changes === 0) return;
    this.index.save(this.lastIndexed());
    this.file.db.prepare("UPDATE versions SET indexed = ? WHERE id = ?").run(this.lastBlock, this.id);
    this.unindexedBytes = 0;
  }

  private lastIndexed(): number {
    return this.file.db.column<number>("SELECT indexed FROM versions WHERE id = ?", this.id)[0] ?? 0;
  }

  private addToIndex(block: number, data: Buffer): void {
    for (let offset = 0; offset < data.length; offset = endOf(data, offset)) {
      this.index.add(data.readUInt32LE(offset), data.readUInt32LE(offset + 4), block, offset);
    }
    this.lastBlock = block;
    this.unindexedBytes += ROW_COST_BYTES + data.length;
  }

  /** `undefined` if it has been pruned. */
  private read(id: number): Block | undefined {
    if (this.lastRead?.id === id) return this.lastRead.block;
    const row = this.file.db.prepare<BlockRow>("SELECT time, crc, data FROM blocks WHERE id = ?").get(id);
    if (!row) return undefined;
    const block = this.verified(row);
    this.lastRead = { id, block };
    // Nothing is evicted: V8 would free an old block only in a full garbage collection.
    if (this.keptBytes < KEPT_BYTES) {
      this.kept.set(id, block);
      this.keptBytes += ROW_COST_BYTES + block.data.length;
    }
    return block;
  }

  private verified({ time, crc, data }: BlockRow): Block {
    this.file.verify(crc, data, this.id, time);
    return { time, data: Buffer.from(data.buffer, data.byteOffset, data.length) };
  }
}

/** Deletes the blocks of a version for which `condition` holds, and sets its counts right. Call it in a transaction. */
export function deleteBlocks(
  { db }: CacheFile,
  version: number,
  condition: "id > ?" | "time < ?",
  bound: number,
): number {
  const sql = `DELETE FROM blocks WHERE version = ? AND ${condition} RETURNING entries, length(data) AS bytes`;
  let [count, size] = [0, 0];
  for (const { entries, bytes } of db.prepare<{ entries: number; bytes: number }>(sql).all(version, bound)) {
    count += entries;
    size += bytes;
  }
  db.prepare("UPDATE versions SET entries = entries - ?, bytes = bytes - ? WHERE id = ?").run(count, size, version);
  return count;
}
