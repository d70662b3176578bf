import { decode, encode } from "../../codec/codec.js";
import { MISS, type ResultStore } from "../../engine/steps/cached-step.js";
import type { FlowError } from "../../errors/flow-error.js";
import { ADVICE, cannotTell } from "./advice.js";
import type { Connection } from "./connection.js";
import { deleteBlocks, type Entries } from "./entries.js";
import { keyOf } from "./key.js";
import type { Version } from "./version/index.js";

export interface CachedStep {
  readonly name: string;
  readonly address: string;
  readonly fn: (...args: never[]) => unknown;
  readonly options: {
    readonly key?: (value: never) => unknown;
    readonly version?: string | number;
    readonly maxAgeMs?: number;
  };
  readonly params: unknown;
  /** Tells the user something about this step. The message does not hold its address. */
  notify(message: string): void;
}

/** Watching the step's data may take this long at once, and after that this share of the time. */
const WATCH_CREDIT_MS = 3;
const WATCH_SHARE = 0.01;
/** How often misses look for results that other processes have added. */
const CATCH_UP_MS = 10;

/** The results of one step in one run. */
export class StepCache implements ResultStore {
  readonly id: string;
  readonly readsParams: boolean;
  private nextWatch = 0;
  private nextCatchUp = 0;
  private watchedMs = 0;
  private readonly started = performance.now();
  /** The last block that was written while the step's data was known to be unchanged. */
  private lastTrusted: number;
  private hasUnwatchedCalls = false;
  private refusal: FlowError | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly entries: Entries,
    private readonly step: CachedStep,
    private readonly version: Version,
  ) {
    this.id = `${entries.id} ${connection.file.path}`;
    this.readsParams = version.readsParams;
    this.lastTrusted = entries.lastBlock;
  }

  /** Throws what the step's `key` throws, and `NOT_SERIALIZABLE`. */
  keyOf(value: unknown, flowParams?: unknown): string {
    const { key } = this.step.options;
    const { mayReadFiles } = this.version;
    const own = key ? keyOf(key(value as never), "key") : keyOf(value, "input", mayReadFiles);
    if (flowParams === undefined || !this.readsParams) return own;
    return keyOf([own, this.version.membersOf(flowParams)], "params", mayReadFiles);
  }

  /** A copy of the result, or `MISS`. Throws `CACHE_FAILED`, and `INVALID_FLOW` if the step's data has changed. */
  get(key: string): unknown {
    const { connection, entries } = this;
    const { maxAgeMs } = this.step.options;
    const now = this.watch();
    const since = maxAgeMs === undefined ? 0 : Date.now() - maxAgeMs + 1;
    connection.check();
    try {
      let bytes = entries.get(key, since);
      if (!bytes && now >= this.nextCatchUp) {
        this.nextCatchUp = now + CATCH_UP_MS;
        if (entries.catchUp()) bytes = entries.get(key, since);
      }
      return bytes ? decode(bytes) : MISS;
    } catch (thrown) {
      throw connection.fail(thrown);
    }
  }

  /** Throws as `get` does, and `NOT_SERIALIZABLE`. */
  set(key: string, result: unknown): void {
    this.watch();
    this.connection.add(this.entries, key, encode(result, "result"));
  }

  /** Call it when the run ends. A later step may have made the change, so it is no reason to fail the run. */
  finish(): void {
    const change = this.hasUnwatchedCalls && this.findChange();
    if (change) this.step.notify(`${change} changed during the run, so the last results were not kept. ${ADVICE}`);
  }

  /**
   * No text shows that another step, or a function under another name, changes what this one reads. So that is looked
   * at again before the first call, and then as often as costs little. Returns the time.
   */
  private watch(): number {
    if (this.refusal) throw this.refusal;
    const now = performance.now();
    this.hasUnwatchedCalls = now < this.nextWatch;
    if (this.hasUnwatchedCalls) return now;
    const change = this.findChange();
    if (change) throw (this.refusal = cannotTell(this.step.address, `${change} changes during the run`));
    this.watchedMs += performance.now() - now;
    this.nextWatch = this.started + (this.watchedMs - WATCH_CREDIT_MS) / WATCH_SHARE;
    return now;
  }

  /** If it finds one, it drops the results that may have been made since. */
  private findChange(): string | undefined {
    const { connection, entries } = this;
    const change = this.version.findChange?.();
    if (change === undefined) {
      this.lastTrusted = entries.lastBlock;
      return undefined;
    }
    this.hasUnwatchedCalls = false;
    entries.discardWaiting();
    const { file } = connection;
    connection.attempt(() => file.transaction(() => deleteBlocks(file, entries.id, "id > ?", this.lastTrusted)));
    return change;
  }
}
