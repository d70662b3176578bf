import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { Observer } from "../../engine/watch/observer.js";
import { messageOf } from "../../errors/message.js";
import { traceFile } from "../../observers/trace-file.js";
import { UsageError } from "../exit.js";
import type { FlowFile } from "../load-flow.js";
import type { Reporter } from "../report/reporter.js";
import type { RunFlags } from "./execute.js";

/** The observer for `--trace`. A path that cannot be written is refused before anything runs. */
export function openTrace({ path, program }: FlowFile, flags: RunFlags, reporter: Reporter): Observer {
  const trace = flags.trace!;
  // `--trace flow.ts` is an easy slip.
  if (
    resolve(trace) === resolve(flags.journal ?? path) ||
    statSync(trace, { throwIfNoEntry: false })?.ino === statSync(path).ino
  ) {
    throw new UsageError(`--trace would overwrite ${trace}`);
  }
  try {
    return traceFile(trace, {
      onWarning: (message) => reporter.log({ level: "warn", node: program.root.address, message }),
    });
  } catch (error) {
    throw new UsageError(`--trace: ${messageOf(error)}`);
  }
}
