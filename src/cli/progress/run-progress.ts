import { doneAt, failedAt } from "../../engine/watch/counts.js";
import { Gauge, shareText } from "../../engine/watch/gauge.js";
import type { RunView } from "../../engine/watch/observer.js";
import { bottleneckText } from "../../engine/watch/reasons.js";
import type { RunStats } from "../../engine/watch/stats.js";
import { clip, formatClock, formatCompact, formatCount, printable } from "../../support/text.js";
import type { Reporter } from "../report/reporter.js";
import { paint } from "../paint.js";
import type { ProgressView } from "./display.js";
import { progressLine } from "./line.js";
import { statsTable } from "./table.js";

const MAX_ROWS = 20;
/** The lines of a frame that are not nodes, the cursor's line, and two for logs. */
const OTHER_LINES = 6;

/** A run's progress, as a frame for a terminal or a line for a log. */
export class RunProgress implements ProgressView {
  private readonly gauge = new Gauge();

  constructor(
    private readonly run: RunView,
    private readonly reporter: Reporter,
  ) {}

  prime(): RunStats {
    const stats = this.run.stats();
    this.gauge.update(stats);
    return stats;
  }

  frame(width: number, height: number): string[] {
    const stats = this.prime();
    const { outlook, rateOf } = this.gauge;
    const clock = [formatClock(stats.elapsedMs), this.timeLeft()].filter(Boolean).join(", ");
    const label = printable(outlook?.node ?? this.run.name);
    const heading = progressLine(label, outlook?.fraction, clock, width, outlook?.found);
    if (height <= OTHER_LINES) return [heading];
    const [titles, ...rows] = statsTable(stats, width, { height: Math.min(height - OTHER_LINES, MAX_ROWS), rateOf });
    const why = bottleneckText(stats);
    return [heading, paint("dim", titles), ...rows, ...(why ? [paint("yellow", clip(why, width))] : [])];
  }

  report(): void {
    const stats = this.prime();
    const { outlook, rateOf } = this.gauge;
    const { nodes, elapsedMs, bottleneck } = stats;
    const busy = nodes.filter(({ running, waiting }) => running + waiting > 0);
    const lead = busy.find(({ items }) => items) ?? busy.at(-1);
    const steps = nodes.filter(({ kind }) => kind === "step");
    const parts = [
      outlook && shareText(outlook),
      lead && `${formatCount(doneAt(lead))} done (${formatCompact(rateOf(lead))}/s)`,
      `${formatCount(steps.reduce((sum, { running }) => sum + running, 0))} running`,
      `${formatCount(nodes.reduce((sum, { waiting }) => sum + waiting, 0))} waiting`,
      lead && failedAt(lead) > 0 && `${formatCount(failedAt(lead))} failed`,
      this.timeLeft(),
    ];
    const why = bottleneckText(stats);
    const where = printable(lead?.node ?? this.run.name);
    const text = `[${formatClock(elapsedMs)}] ${where}: ${parts.filter(Boolean).join(", ")}${why ? `; ${why}` : ""}`;
    this.reporter.tell("progress", text, {
      elapsedMs,
      fraction: outlook?.fraction,
      leftMs: outlook?.leftMs,
      bottleneck,
      nodes,
    });
  }

  private timeLeft(): string | undefined {
    const leftMs = this.gauge.outlook?.leftMs;
    return leftMs === undefined ? undefined : `${formatClock(leftMs + 999)} left`;
  }
}
