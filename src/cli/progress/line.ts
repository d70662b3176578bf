import { clip, formatClock, formatPercent } from "../../support/text.js";
import { say } from "../exit.js";
import { paint } from "../paint.js";
import { showProgress } from "./display.js";

const BAR_WIDTH = { least: 6, most: 30 };

/** One line, no wider than `width`: the label, a bar if there is a fraction and room for it, and the details. `share` stands for the percentage. */
export function progressLine(
  label: string,
  fraction: number | undefined,
  details: string,
  width: number,
  share?: string,
): string {
  const tail = fraction === undefined ? details : `${share ?? formatPercent(fraction)}  ${details}`.trimEnd();
  const head = clip(label, Math.max(width - tail.length - 2, 8));
  const size = Math.min(width - head.length - tail.length - 4, BAR_WIDTH.most);
  if (fraction === undefined || size < BAR_WIDTH.least) return clip(`${head}  ${tail}`.trimEnd(), width);
  const filled = Math.floor(fraction * size);
  return `${head}  ${paint("cyan", "█".repeat(filled))}${paint("dim", "░".repeat(size - filled))}  ${tail}`;
}

/** The progress of a job that has phases but no nodes. */
export interface ProgressLine {
  /** Cheap: it only notes what the next frame shows. The label must be printable. */
  set(label: string, fraction?: number): void;
  close(): void;
}

export function showProgressLine(): ProgressLine {
  const startMs = performance.now();
  const elapsed = (): string => formatClock(performance.now() - startMs);
  let now: [label: string, fraction?: number] = [""];
  const close = showProgress({
    frame: (width) => [progressLine(now[0], now[1], elapsed(), width)],
    report: () => say(`[${elapsed()}] ${now[0]}${now[1] === undefined ? "" : `: ${formatPercent(now[1])}`}`),
  });
  return { set: (...state) => (now = state), close };
}
