import { existsSync, statSync } from "node:fs";
import { preview } from "../errors/message.js";
import { resolve } from "../flow/children.js";
import { compile } from "../flow/compile.js";
import type { Runnable } from "../flow/node.js";
import type { Program } from "../flow/program.js";
import { modulePath, type ModuleExports } from "../workers/module-loader/load-module.js";
import { UsageError } from "./exit.js";
import { importFile } from "./import-file.js";

/** A flow file, imported. */
export interface FlowFile {
  /** As the user named it. */
  readonly file: string;
  /** Absolute. */
  readonly path: string;
  readonly exports: ModuleExports;
  readonly flow: Runnable<unknown, unknown>;
  readonly program: Program;
}

const SCRIPT = /\.[cm]?[jt]sx?$/i;

/** Imports a flow file. Throws a `UsageError` if that gives no flow, and `INVALID_FLOW` if the flow cannot be laid out. */
export async function loadFlow(file: string): Promise<FlowFile> {
  const { path, exports } = await importFlowFile(file);
  const flow = exports.default;
  if (!resolve(flow)) throw new UsageError(whyNoFlow(file, exports));
  return { file, path, exports, flow: flow as FlowFile["flow"], program: compile(flow) };
}

/** Like {@link loadFlow}, for a file that need have no default export. */
export async function importFlowFile(file: string): Promise<Pick<FlowFile, "path" | "exports">> {
  const path = modulePath(file);
  if (!existsSync(path)) {
    const meant = [".ts", ".js"].find((extension) => existsSync(path + extension));
    throw new UsageError(`There is no file ${file}${meant ? `. Did you mean ${file}${meant}?` : ""}`);
  }
  if (statSync(path).isDirectory()) throw new UsageError(`${file} is a folder. Give a .ts or .js file`);
  if (!SCRIPT.test(path)) throw new UsageError(`${file} is not a flow file. Give a .ts or .js file`);
  return { path, exports: await importFile(file, path) };
}

function whyNoFlow(file: string, exports: ModuleExports): string {
  const named = Object.keys(exports).findLast((name) => typeof exports[name] === "object" && resolve(exports[name]));
  if (exports.default === undefined) {
    return `${file} has no default export. Add: export default ${named ?? 'flow("name").step(...)'}`;
  }
  return `The default export of ${file} must be a flow, made by flow(name), but it is ${preview(exports.default)}`;
}
