import type { Observer } from "../../engine/watch/observer.js";
import { start } from "../../run/run.js";
import { EXIT, onInterrupt } from "../exit.js";
import { loadFlow } from "../load-flow.js";
import type { RunFlags } from "../run.js";
import { parseInput } from "./input.js";
import { printResult } from "./result.js";

/** Runs `millrace run`, and returns its exit code. */
export async function execute(file: string, pairs: readonly string[], flags: RunFlags): Promise<number> {
  const input = parseInput(pairs, flags.input);
  const { path, flow } = await loadFlow(file);
  const { threads, journal, fresh, cluster } = flags;
  const observers: Observer[] = [];
  const handle = start(flow, input, { module: path, threads, journal, fresh, cluster, observer: observers });
  let interrupted = false;
  const release = onInterrupt(() => {
    interrupted = true;
    handle.cancel();
  });
  try {
    await printResult(await handle.done.finally(release));
    return EXIT.done;
  } catch (error) {
    if (interrupted) return EXIT.interrupted;
    const { printError, exitCodeOf } = await import("../report/errors.js");
    printError(error, { path });
    return exitCodeOf(error);
  }
}
