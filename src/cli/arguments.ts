/** Parsers for the values of options. */
import { InvalidArgumentError } from "commander";

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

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

export function positiveWholeNumber(text: string): number {
  if (!/^0*[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number, 1 or more.");
  return Number(text);
}

export function number(text: string): number {
  if (text.trim() === "" || !Number.isFinite(Number(text))) throw new InvalidArgumentError("It must be a number.");
  return Number(text);
}

/** Parses an age into milliseconds. */
export function age(text: string): number {
  const [, count, unit] = /^(\d+(?:\.\d+)?)([smhd])$/.exec(text) ?? [];
  if (!unit) throw new InvalidArgumentError("It must be a number and one of s, m, h and d, such as 30d.");
  return Number(count) * UNIT_MS[unit];
}

export const list = (text: string): string[] => text.split(",").map((name) => name.trim());

export function types(text: string): Record<string, string> {
  const pairs = list(text).map((pair) => /^(.+)=(\w+)$/.exec(pair));
  if (pairs.includes(null)) throw new InvalidArgumentError("It must look like zip=string,size=number.");
  return Object.fromEntries(pairs.map((pair) => [pair![1], pair![2]]));
}

export function addPair(text: string, earlier: readonly string[] = []): string[] {
  if (text.indexOf("=") < 1) throw new InvalidArgumentError("It must be a property and its value, such as id=42.");
  return [...earlier, text];
}
