/** Finds the line of a user's file that an error is about. */
import { readFileSync } from "node:fs";
import { dirname, isAbsolute, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { definitions } from "./definitions.js";
import { orUndefined } from "./or-undefined.js";

export interface SourceLocation {
  readonly path: string;
  readonly line: number;
}

/** A frame of a stack, or the bare place with which a syntax error's message ends. */
const FRAME = /^\s+(?:at (?:async )?(?:.+? \()?)?((?:file:|\/|[A-Za-z]:\\).*):(\d+):\d+\)?$/;

const files = new Map<string, readonly string[]>();

/** The frames of a stack that are in the user's own files, innermost first. */
export function userFrames(stack: string | undefined): SourceLocation[] {
  // The build is flat, so every module of Millrace lies here.
  const ownFolder = dirname(fileURLToPath(import.meta.url)) + sep;
  return (stack ?? "").split("\n").flatMap((text) => {
    const [, location, line] = FRAME.exec(text.slice(0, 2000)) ?? [];
    if (location === undefined) return [];
    const path = location.startsWith("file:") && URL.canParse(location) ? fileURLToPath(location) : location;
    const isForeign = path.startsWith(ownFolder) || path.includes(`${sep}node_modules${sep}`);
    return isForeign ? [] : [{ path, line: Number(line) }];
  });
}

/** The line that made the node at this address, unless several lines have used its name. */
export function findDefinition(address: string): SourceLocation | undefined {
  const stacks = definitions.stacks.get(address.slice(address.lastIndexOf("/") + 1)) ?? [];
  const [first, ...others] = stacks.flatMap(({ stack }) => userFrames(stack).slice(0, 1));
  return others.every(({ path, line }) => path === first.path && line === first.line) ? first : undefined;
}

export function locationText({ path, line }: SourceLocation): string {
  return `${shortPath(path)}:${line}`;
}

/** Relative to the working folder, if it lies in there. */
export function shortPath(path: string): string {
  const near = relative(".", path);
  return near.startsWith("..") || isAbsolute(near) ? path : near;
}

export function codeAt({ path, line }: SourceLocation): string | undefined {
  if (!files.has(path)) files.set(path, orUndefined(() => readFileSync(path, "utf8").split("\n")) ?? []);
  return files.get(path)![line - 1]?.trim();
}
