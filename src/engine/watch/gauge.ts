import { formatCount, formatPercent } from "../../support/text.js";
import { doneAt } from "./counts.js";
import type { NodeStats, RunStats } from "./stats.js";

/** How far the run's outermost join has come, if its source knows its size. */
export interface Outlook {
  readonly node: string;
  readonly fraction: number;
  readonly leftMs: number | undefined;
  /** For a `gather`, in place of a percentage: its total grows as it goes. */
  readonly found: string | undefined;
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
    const join = nodes.find(({ items, running, progress }) => items && (running > 0 || progress));
    const fraction = join && fractionOf(join);
    this.nowMs = elapsedMs;
    while (readings.length > 1 && elapsedMs - readings[1].atMs > OUTLOOK_WINDOW_MS) readings.shift();
    this.rateBase = readings.findLast(({ atMs }) => elapsedMs - atMs >= RATE_WINDOW_MS) ?? readings[0];
    this.outlook = fraction === undefined ? undefined : this.outlookOf(join!, fraction);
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

  private outlookOf(join: NodeStats, fraction: number): Outlook {
    const found = foundBy(join);
    return { node: join.node, fraction, found, leftMs: found ? undefined : this.timeLeft(join.id, fraction) };
  }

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

/** Such as `36 of 154 found`, for a `gather` that is under way. */
export function foundBy({ kind, progress }: NodeStats): string | undefined {
  if (kind !== "gather" || !progress?.total) return undefined;
  return `${formatCount(progress.done)} of ${formatCount(progress.total)} found`;
}

/** The same, or else a percentage. */
export function shareText({ found, fraction }: Outlook): string {
  return found ?? formatPercent(fraction);
}

function fractionOf({ progress }: NodeStats): number | undefined {
  return progress?.total ? Math.min(progress.done / progress.total, 1) : undefined;
}
