import { styleText } from "node:util";

/** Styles text for stderr, if that takes colours. */
export function paint(style: "bold" | "dim" | "red" | "yellow" | "cyan", text: string): string {
  return process.stderr.isTTY && process.stderr.hasColors() ? styleText(style, text) : text;
}
