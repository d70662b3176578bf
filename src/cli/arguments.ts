import { InvalidArgumentError } from "commander";

export const FLOW_ARGUMENT = ["<flow>", "a .ts or .js file whose default export is a flow"] as const;

/** Parses the value of an option that counts something. */
export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number, 0 or more.");
  return Number(text);
}

/** Parses a number of seconds into milliseconds. */
export function seconds(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text)) throw new InvalidArgumentError("It must be a number of seconds.");
  return Number(text) * 1000;
}

export function portNumber(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError("It must be a port, from 1 to 65535, or 0 for any free one.");
}

/** With its file name left out, an option would take the first pair of the flow's input. */
export function fileName(text: string): string {
  if (!/^\w+=/.test(text)) return text;
  throw new InvalidArgumentError(`It needs a file name. For a file of this name, write ./${text}`);
}
