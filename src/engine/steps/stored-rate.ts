import { now } from "../../components/resources/clock.js";
import type { Quota } from "../../components/resources/quota.js";
import { crypto } from "../../support/digest.js";
import { keyText } from "../../flow/key.js";
import type { Key } from "../../flow/options.js";
import type { Table } from "../core/recorder.js";

/** A window is stored as this many sums, each dated at its end, so that its size does not follow the rate. */
const BUCKETS = 32;

/** `writer` names the quota that made these starts. It has counted them already, so they are not restored to it. */
type Bucket = [endsAt: number, cost: number, writer: string];

/** For each quota: its name as a writer, and the writers whose starts it has been given. */
const known = new WeakMap<Quota, { readonly name: string; readonly restored: Set<string> }>();

/** A rate's window in a journal, so that a resumed run does not start with a whole allowance. */
export class StoredRate {
  private readonly seen = new WeakSet<Quota>();

  constructor(
    private readonly table: Table,
    private readonly name: string,
    private readonly perMs: number,
  ) {}

  /** Gives a key's quota the starts of earlier processes, once. */
  restore(key: Key, quota: Quota): void {
    if (this.seen.has(quota)) return;
    this.seen.add(quota);
    if (!known.has(quota)) known.set(quota, { name: crypto().randomUUID().slice(0, 8), restored: new Set() });
    const { name, restored } = known.get(quota)!;
    const unknown = this.read(key).filter(([, , writer]) => writer !== name && !restored.has(writer));
    for (const [, , writer] of unknown) restored.add(writer);
    // A clock that has been set back must not put a start in the future.
    quota.window!.restore(
      unknown.map(([endsAt, cost]) => [now() - Math.max(Date.now() - endsAt, -this.perMs / BUCKETS), cost]),
    );
  }

  /** A negative cost corrects an earlier one. */
  add(key: Key, quota: Quota, time: number, cost: number): void {
    const { name } = known.get(quota)!;
    const width = this.perMs / BUCKETS;
    const endsAt = (Math.floor(time / width) + 1) * width;
    const buckets = this.read(key);
    const bucket = buckets.findLast(([end, , writer]) => end === endsAt && writer === name);
    if (bucket) bucket[1] += cost;
    else if (cost > 0) buckets.push([endsAt, cost, name]);
    this.table.prepare(this.storedKey(key), buckets)();
  }

  private read(key: Key): Bucket[] {
    const since = Date.now() - this.perMs;
    return ((this.table.get(this.storedKey(key)) ?? []) as Bucket[]).filter(([endsAt]) => endsAt > since);
  }

  private storedKey(key: Key): string {
    return `rate ${this.name} ${keyText(key)}`;
  }
}
