import { pathToFileURL } from "node:url";
import { invalid } from "../arguments.js";
import { pack } from "./payload.js";
import type { Call } from "./protocol.js";

/** A function for a worker to call, named by where it is exported, because a closure cannot leave its thread. */
export interface ModuleTask {
  /** A URL, such as `new URL("./work.js", import.meta.url)`, or a path. */
  readonly module: string | URL;
  /** By default `"default"`. */
  readonly export?: string;
  readonly args?: readonly unknown[];
}

/** A scheme has at least two letters, which tells it from a Windows drive. */
const HAS_SCHEME = /^[a-z][a-z\d+.-]+:/i;

/** Copies the arguments now, so later changes to them do not reach the worker. */
export function toCall(task: ModuleTask): Call {
  const { module, export: name = "default", args = [] } = task ?? {};
  if (typeof module !== "string" && !(module instanceof URL)) throw invalid("module", "a URL or a path", module);
  if (typeof name !== "string") throw invalid("export", "the name of an export", name);
  if (!Array.isArray(args)) throw invalid("args", "an array", args);
  const url = typeof module === "string" && !HAS_SCHEME.test(module) ? pathToFileURL(module) : module;
  return { module: String(url), name, args: pack(args, "args") };
}
