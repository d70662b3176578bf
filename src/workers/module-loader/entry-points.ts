/** This copy's entry points, which are what "millrace" means in a user's file wherever that lies. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ownFile } from "../../support/own-file.js";

type Exports = Record<string, string | { default: string }>;

let exports: Exports | undefined;

export const isOwnSpecifier = (specifier: string): boolean => /^millrace(\/|$)/.test(specifier);

/** The path of an entry point. It is looked up by hand because Node's resolver would call the hooks again. */
export function entryPoint(specifier: string): string {
  const target = ownExports()[specifier.replace("millrace", ".")];
  if (target === undefined) throw new SyntaxError(`There is no "${specifier}". ${listEntryPoints()}`);
  return join(ownFile(".."), typeof target === "string" ? target : target.default);
}

export function listEntryPoints(): string {
  const names = Object.keys(ownExports()).filter((name) => !name.endsWith(".json"));
  return `The entry points are ${names.map((name) => name.replace(".", "millrace")).join(", ")}`;
}

function ownExports(): Exports {
  return (exports ??= (JSON.parse(readFileSync(ownFile("../package.json"), "utf8")) as { exports: Exports }).exports);
}
