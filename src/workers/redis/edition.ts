import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename } from "node:path";

/** The text of a flow file at one moment. An edited function leaves a flow's structure as it was, but not this. */
export interface Edition {
  readonly name: string;
  readonly digest: string;
}

/** Undefined if the file cannot be read. Line ends do not count, since a checkout may convert them. */
export function editionOf(path: string): Edition | undefined {
  try {
    const text = readFileSync(path, "latin1").replaceAll("\r", "");
    return { name: basename(path), digest: createHash("sha256").update(text).digest("base64") };
  } catch {
    return undefined;
  }
}
