import { existsSync, readFileSync, statSync } from "node:fs";
import { messageOf, preview } from "../errors/message.js";
import { resolve } from "../flow/children.js";
import { compile } from "../flow/compile.js";
import type { Runnable } from "../flow/node.js";
import type { Program } from "../flow/program.js";
import { loadModule, modulePath, type ModuleExports } from "../run/load-module.js";
import { UsageError } from "./exit.js";

/** A flow file, imported. */
export interface FlowFile {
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
  return { path, exports, flow: flow as FlowFile["flow"], program: compile(flow) };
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
  return { path, exports: await importOrExplain(file, path) };
}

function importOrExplain(file: string, path: string): Promise<ModuleExports> {
  return new Promise((done, fail) => {
    const stuck = (): void => fail(new UsageError(`${file} never finished loading: a top-level await never settles`));
    process.once("beforeExit", stuck);
    void loadModule(path)
      .then(done, (cause) => fail(new UsageError(`${file} does not load: ${reasonOf(cause, path)}`, { cause })))
      .finally(() => process.off("beforeExit", stuck));
  });
}

/** Without the places that a loader puts in its message: the report shows the line. */
function reasonOf(cause: unknown, path: string): string {
  if (cause instanceof TypeError && /\brequire\(["']millrace/.test(readFileSync(path, "utf8"))) {
    return 'Millrace is an ES module. Write import { flow } from "millrace", and export default';
  }
  return messageOf(cause)
    .replace(/^ParseError: (.*?)\s*\n.*$/s, "$1")
    .replace(/\nRequire stack:.*/s, "");
}

function whyNoFlow(file: string, exports: ModuleExports): string {
  const named = Object.keys(exports).findLast((name) => typeof exports[name] === "object" && resolve(exports[name]));
  if (exports.default === undefined) {
    return `${file} has no default export. Add: export default ${named ?? 'flow("name").step(...)'}`;
  }
  return `The default export of ${file} must be a flow, made by flow(name), but it is ${preview(exports.default)}`;
}
