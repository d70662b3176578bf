/** Finds the line of a user's file that an error is about. */
import { readFileSync } from "node:fs";
import { dirname, isAbsolute, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";

export interface Place {
  readonly path: string;
  readonly line: number;
}

/** The build is flat, so every module of Millrace lies here. */
const OWN_FOLDER = dirname(fileURLToPath(import.meta.url)) + sep;
/** A frame of a stack, or the bare place with which a syntax error's message ends. */
const FRAME = /^\s+(?:at (?:async )?(?:.+? \()?)?((?:file:|\/|[A-Za-z]:\\).*):(\d+):\d+\)?$/;

const files = new Map<string, readonly string[]>();

/** The frames of a stack that are in the user's own files, innermost first. */
export function userFrames(stack: string | undefined): Place[] {
  return (stack ?? "").split("\n").flatMap((text) => {
    const [, location, line] = FRAME.exec(text.slice(0, 2000)) ?? [];
    if (location === undefined) return [];
    const path = location.startsWith("file:") && URL.canParse(location) ? fileURLToPath(location) : location;
    const isForeign = path.startsWith(OWN_FOLDER) || path.includes(`${sep}node_modules${sep}`);
    return isForeign ? [] : [{ path, line: Number(line) }];
  });
}

/** For a failure with no stack, such as a timeout: the line that names the node, if only one of the file does. */
export function findDefinition(path: string, address: string): Place | undefined {
  const name = address.slice(address.lastIndexOf("/") + 1).replace(/[^\w ]/g, "\\$&");
  const opening = String.raw`\b(?:flow|step|filter|node|stateful|batched|recover)(?:<[^\n(]*>)?\(|\bname:`;
  const text = linesOf(path).join("\n");
  const matches = [...text.matchAll(new RegExp(`(?:${opening})\\s*["'\`]${name}["'\`]`, "g"))];
  if (matches.length !== 1) return undefined;
  return { path, line: text.slice(0, matches[0].index + matches[0][0].length).split("\n").length };
}

export function placeText({ path, line }: Place): string {
  const near = relative(".", path);
  return `${near.startsWith("..") || isAbsolute(near) ? path : near}:${line}`;
}

export function codeAt({ path, line }: Place): string | undefined {
  return linesOf(path)[line - 1]?.trim();
}

function linesOf(path: string): readonly string[] {
  if (!files.has(path)) {
    try {
      files.set(path, readFileSync(path, "utf8").split("\n"));
    } catch {
      files.set(path, []);
    }
  }
  return files.get(path)!;
}
