/** Keeps the results of steps across runs. It is loaded only by flows that use it. */
import type { RememberedKeys } from "../../engine/steps/distinct.js";
import type { Key } from "../../flow/options.js";
import { Connection } from "./connection.js";
import type { Entries, Label } from "./entries.js";
import { keyOf } from "./key.js";
import { noticeOfChange } from "./notice.js";
import { StepCache, type CachedStep } from "./step-cache.js";

export { MISS } from "../../engine/steps/cached-step.js";

const NO_VALUE = new Uint8Array();

/** Makes the folder and the file if need be. Rejects with `CACHE_FAILED`. */
export function openCache(path: string): Promise<Cache> {
  return new Promise((resolve) => resolve(new Cache(Connection.acquire(path))));
}

/** One run's use of a cache file. After a failure of the file, every call throws its `CACHE_FAILED`. */
export class Cache {
  private readonly used = Date.now();
  private readonly taken: Entries[] = [];
  private readonly steps: StepCache[] = [];
  private isClosed = false;

  constructor(private readonly connection: Connection) {}

  /** Rejects with `INVALID_FLOW` if the step's version cannot be known. */
  async step(step: CachedStep): Promise<StepCache> {
    const { connection, used } = this;
    const { name, address } = step;
    const version = (await import("./version/index.js")).versionOf(step);
    const parts = JSON.stringify(version.parts);
    const label: Label = { kind: "step", name, version: version.code, params: version.params, parts, address, used };
    const entries = this.take(label);
    const notice = connection.attempt(() => {
      connection.flush();
      const touch = "UPDATE versions SET used = ?, address = ? WHERE id = ? AND entries > 0";
      const { changes } = connection.file.db.prepare(touch).run(used, address, entries.id);
      return changes === 0 ? noticeOfChange(connection.file, label) : undefined;
    });
    if (notice) step.notify(notice);
    const cache = new StepCache(connection, entries, step, version);
    this.steps.push(cache);
    return cache;
  }

  seenKeys(name: string): RememberedKeys {
    const { connection, used } = this;
    const entries = this.take({ kind: "distinct", name, version: "", params: "", parts: "{}", address: name, used });
    // As in a `Set`, -0 is 0.
    const hash = (key: Key): string => keyOf(key === 0 ? 0 : key, "key");
    return {
      has: (key) => connection.attempt(() => entries.get(hash(key), 0) !== undefined),
      addAll(keys) {
        const hashes = Array.from(keys, hash);
        connection.attempt(() => {
          for (const key of hashes) if (!entries.get(key, 0)) entries.add(key, NO_VALUE);
          connection.file.transaction(() => entries.write(), true);
        });
      },
    };
  }

  /** Writes what would otherwise wait for the end of this turn of the event loop. */
  flush(): void {
    this.connection.flush();
  }

  /** Flushes. It may be called again. */
  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    try {
      for (const step of this.steps) step.finish();
    } finally {
      this.connection.release(this.taken);
    }
  }

  private take(label: Label): Entries {
    const entries = this.connection.entriesOf(label);
    this.taken.push(entries);
    return entries;
  }
}
