import { readFileSync } from "node:fs";

/** The package's version. The build is flat, so its manifest is one folder up. */
export function version(): string {
  return (JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8")) as { version: string }).version;
}
