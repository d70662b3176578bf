import { styleText } from "node:util";

export {
  clip,
  formatClock,
  formatCompact,
  formatCount,
  formatDuration,
  formatPercent,
  formatTime,
  HIDDEN,
  plural,
  printable,
  printableLines,
} from "../support/text.js";

/** Styles text for stderr, if that takes colours. */
export function paint(style: "bold" | "dim" | "red" | "green" | "yellow" | "cyan", text: string): string {
  return process.stderr.isTTY && process.stderr.hasColors() ? styleText(style, text) : text;
}
