import { messageOf } from "../errors/message.js";
import { Inspector } from "../inspector/server.js";
import type { Subject } from "../inspector/subject.js";
import { onInterrupt, UsageError } from "./exit.js";

/** The same from run to run, so that an open page finds the next one. The last is any free port. */
const DEFAULT_PORTS = [4680, 4681, 4682, 4683, 0];
const CHECK_MS = 1000;

export async function openInspector(subject: Subject, port: number | undefined): Promise<Inspector> {
  let problem: unknown;
  for (const candidate of port === undefined ? DEFAULT_PORTS : [port]) {
    try {
      return await Inspector.open(subject, candidate);
    } catch (thrown) {
      problem = thrown;
    }
  }
  const isTaken = (problem as NodeJS.ErrnoException).code === "EADDRINUSE";
  if (isTaken) throw new UsageError(`Port ${port} is in use. Give another, or none to take a free one`);
  throw new UsageError(`The inspector cannot start: ${messageOf(problem)}`);
}

/** Keeps the process alive, which an inspector does not, until Ctrl-C or until `isOver`. */
export function serveUntil(isOver: () => boolean): Promise<void> {
  return new Promise((resolve) => {
    const stop = (): void => {
      clearInterval(timer);
      release();
      resolve();
    };
    const timer = setInterval(() => isOver() && stop(), CHECK_MS);
    const release = onInterrupt(stop);
  });
}
