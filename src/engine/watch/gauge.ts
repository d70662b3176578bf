import { doneAt } from "./counts.js";
import type { NodeStats, RunStats } from "./stats.js";

/** How far the run's outermost join has come, if its source knows its size. */
export interface Outlook {
  readonly node: string;
  readonly fraction: number;
  readonly leftMs: number | undefined;
}

interface Reading {
  readonly atMs: number;
  readonly done: ReadonlyMap<number, number>;
  readonly joinId: number | undefined;
  readonly fraction: number;
}

const RATE_WINDOW_MS = 5000;
const OUTLOOK_WINDOW_MS = 60_000;
const READING_GAP_MS = 500;

/** Turns a run's counts into rates and the time left. Both come from differences, so a resumed run reads true. */
export class Gauge {
  outlook: Outlook | undefined = undefined;
  private readonly readings: Reading[] = [];
  private rateBase: Reading | undefined = undefined;
  private nowMs = 0;

  update({ nodes, elapsedMs }: RunStats): void {
    const { readings } = this;
    const join = nodes.find(({ items, running }) => items && running > 0);
    const fraction = join && fractionOf(join);
    this.nowMs = elapsedMs;
    while (readings.length > 1 && elapsedMs - readings[1].atMs > OUTLOOK_WINDOW_MS) readings.shift();
    this.rateBase = readings.findLast(({ atMs }) => elapsedMs - atMs >= RATE_WINDOW_MS) ?? readings[0];
    this.outlook =
      fraction === undefined ? undefined : { node: join!.node, fraction, leftMs: this.timeLeft(join!.id, fraction) };
    if (readings.length > 0 && elapsedMs - readings.at(-1)!.atMs < READING_GAP_MS) return;
    const done = new Map(nodes.map((node) => [node.id, doneAt(node)]));
    readings.push({
      atMs: elapsedMs,
      done,
      joinId: fraction === undefined ? undefined : join!.id,
      fraction: fraction ?? 0,
    });
  }

  /** Flows a second, of late. */
  readonly rateOf = (node: NodeStats): number => {
    const { rateBase } = this;
    if (!rateBase || this.nowMs === rateBase.atMs) return 0;
    return ((doneAt(node) - rateBase.done.get(node.id)!) * 1000) / (this.nowMs - rateBase.atMs);
  };

  private timeLeft(joinId: number, fraction: number): number | undefined {
    // A join that has begun again, as in a loop, counts from there.
    const broken = this.readings.findLastIndex(
      (reading) => reading.joinId !== joinId || reading.fraction > fraction + 0.05,
    );
    const base = this.readings.at(broken + 1);
    if (!base || fraction <= base.fraction || this.nowMs - base.atMs < READING_GAP_MS) return undefined;
    return ((1 - fraction) * (this.nowMs - base.atMs)) / (fraction - base.fraction);
  }
}

function fractionOf({ progress }: NodeStats): number | undefined {
  return progress?.total ? Math.min(progress.done / progress.total, 1) : undefined;
}
