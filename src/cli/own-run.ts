/** Tells a flow file that runs its own flow, which a command must not let it do, from one that runs another. */
import type { Debugger } from "node:inspector";
import { pathToFileURL } from "node:url";
import type * as Acorn from "acorn";
import { compile } from "../flow/compile.js";
import { isFlow } from "../flow/flow.js";
import type { Program } from "../flow/program.js";
import { requireDependency } from "../support/own-file.js";
import { isTypeScript } from "../workers/module-loader/project.js";
import { runGuard, runsOnImport } from "../workers/run-guard.js";
import { toJavaScript } from "../workers/module-loader/compile.js";
import { importedNames, readSourceFile, sourceFiles, type Import } from "../workers/module-loader/source-files.js";
import type { FlowJob } from "./flow-command.js";

const STARTERS = new Set(["run", "start", "stream", "serve"]);

export function isProgramOf(flow: unknown, { fingerprint }: Program): boolean {
  return isFlow(flow) && compile(flow).fingerprint === fingerprint;
}

/**
 * Whether a run that starts while the file loads is its work: it has no default export, or that is the flow. A module
 * that awaits a run has no exports until the run is over, so the variable that it will export is read instead.
 */
export function isWorkOfLoadingFile(path: string, program: Program): boolean {
  const { text, isCommonJs } = readSourceFile(path);
  if (isCommonJs) return false;
  const exported = defaultExportOf(isTypeScript(path) ? toJavaScript(path) : text);
  return (
    exported === undefined ||
    (exported.type === "Identifier" && isProgramOf(variableOfCaller(path, exported.name), program))
  );
}

/** The expression or declaration that an ES module exports as its default. */
function defaultExportOf(code: string): Acorn.AnyNode | undefined {
  const { parse } = requireDependency<typeof Acorn>("acorn");
  for (const statement of parse(code, { ecmaVersion: "latest", sourceType: "module" }).body) {
    if (statement.type === "ExportDefaultDeclaration") return statement.declaration;
    if (statement.type !== "ExportNamedDeclaration") continue;
    const named = statement.specifiers.find(
      ({ exported }) => exported.type === "Identifier" && exported.name === "default",
    );
    if (named) return statement.source ?? named.local;
  }
  return undefined;
}

/** A variable as the outermost call from this file on the stack sees it. */
function variableOfCaller(path: string, name: string): unknown {
  if (!process.features.inspector) return undefined;
  const session = new (process.getBuiltinModule("node:inspector").Session)();
  const scripts = new Set<string>();
  const global = globalThis as { millraceVariable?: unknown };
  session.connect();
  session.on("Debugger.scriptParsed", ({ params }) => {
    if (params.url === pathToFileURL(path).href) scripts.add(params.scriptId);
  });
  session.on("Debugger.paused", ({ params }) => {
    const frame = params.callFrames.findLast(({ location }: Debugger.CallFrame) => scripts.has(location.scriptId));
    const expression = `globalThis.millraceVariable = ${name}`;
    if (frame) session.post("Debugger.evaluateOnCallFrame", { callFrameId: frame.callFrameId, expression });
    session.post("Debugger.resume");
  });
  session.post("Debugger.enable");
  session.post("Debugger.pause");
  session.disconnect();
  const value = global.millraceVariable;
  delete global.millraceVariable;
  return value;
}

/**
 * Starts the command's run of a file's flow. A step may run that flow again, but what the file left pending as it
 * loaded, such as an un-awaited `main()`, may not: that run is held back, with a notice.
 */
export function startSoleRun<Result>({ file: { file, path, flow }, reporter }: FlowJob, start: () => Result): Result {
  // It slows every promise on Node 20, so it is turned on only for files that could need it.
  const inRun = mayStartRuns(path) ? new (process.getBuiltinModule("node:async_hooks").AsyncLocalStorage)() : undefined;
  let hasStarted = false;
  runGuard.holdsBack = (program) => {
    if (!hasStarted) return !(hasStarted = true);
    if (inRun?.getStore() || !isProgramOf(flow, program)) return false;
    reporter.tell("notice", `${runsOnImport(file).message} Only the command's run is made.`);
    return true;
  };
  return inRun ? inRun.run(true, start) : start();
}

/** Whether any of the user's files can get hold of a function that starts a run. */
function mayStartRuns(path: string): boolean {
  const givesStarter = (each: Import): boolean =>
    each.specifier === undefined ||
    (each.specifier === "millrace" && (importedNames(each)?.some((name) => STARTERS.has(name)) ?? true));
  return sourceFiles(path).some(({ isCommonJs, imports }) => isCommonJs || imports.some(givesStarter));
}
