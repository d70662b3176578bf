const BATCH_SIZE = 256;

/**
 * Plain data that is only read at the end, kept compressed and off the heap until then. Over a long crawl V8 lets the
 * heap grow to four times what is live in it, and lists of URLs shrink to about a tenth.
 */
export class PackedList<Item> {
  private readonly v8 = process.getBuiltinModule("node:v8");
  private readonly zlib = process.getBuiltinModule("node:zlib");
  private readonly packed: Uint8Array[] = [];
  private batch: Item[] = [];

  add(item: Item): void {
    if (this.batch.push(item) < BATCH_SIZE) return;
    // The copy leaves behind the larger buffer that zlib wrote into.
    this.packed.push(new Uint8Array(this.zlib.deflateRawSync(this.v8.serialize(this.batch), { level: 1 })));
    this.batch = [];
  }

  /** Gives the items in order, a batch at a time, and forgets them. */
  *drain(): Generator<Item[]> {
    for (let bytes; (bytes = this.packed.shift());)
      yield this.v8.deserialize(this.zlib.inflateRawSync(bytes)) as Item[];
    yield this.batch.splice(0);
  }
}
