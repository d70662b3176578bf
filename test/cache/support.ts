import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "rolldown";
import { afterAll } from "vitest";
import { scratch } from "../offload/scratch.js";

const ROOT = resolve(import.meta.dirname, "../..");

/** A user's project, with Millrace and some other packages installed. */
export function project(files: Record<string, string> = {}) {
  const folder = scratch({ "package.json": `{ "type": "module" }`, ...files });
  mkdirSync(join(folder, "node_modules"), { recursive: true });
  symlinkSync(ROOT, join(folder, "node_modules/millrace"), "junction");
  for (const name of ["openai", "zod", "valibot"]) {
    symlinkSync(join(ROOT, "node_modules", name), join(folder, "node_modules", name), "junction");
  }
  return folder;
}

/** The URL of a build of the cache alone, for other processes to import. It lies where it finds its dependencies. */
export async function buildCache() {
  const dir = mkdtempSync(join(ROOT, "test/.built-"));
  afterAll(() => rmSync(dir, { recursive: true }));
  const external = (id: string) => /^[\w@]/.test(id);
  await build({ input: join(ROOT, "src/durable/cache/index.ts"), platform: "node", external, output: { dir } });
  return pathToFileURL(join(dir, "index.js")).href;
}
