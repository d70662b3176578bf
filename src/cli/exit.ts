import { withoutCredentials } from "../support/secrets.js";
import { printableLines } from "../support/text.js";

export const EXIT = { done: 0, failed: 1, usage: 2, interrupted: 130 } as const;

/** How long work that a flow left behind, such as a request that nobody awaited, may hold the process. */
const LINGER_MS = { done: 2000, otherwise: 200 };
/** Under `npx` or `npm run` one Ctrl-C comes twice: from the terminal, and passed on by npm. */
const ECHO_MS = 50;

/** The command was given something wrong. `cause`, if there is one, is what the user's own code threw. */
export class UsageError extends Error {
  override readonly name: string = "UsageError";
  readonly code = "USAGE";
}

/** Writes a line to stderr that holds no password of a URL, and nothing that steers a terminal. */
export function say(text: string): void {
  process.stderr.write(`${printableLines(withoutCredentials(text))}\n`);
}

/** A command's action: loads its module, calls `execute` for an exit code, prints what that throws, and ends the process. */
export function action<Arguments extends unknown[]>(
  load: () => Promise<{ execute(...args: Arguments): number | Promise<number> }>,
): (...args: Arguments) => Promise<void> {
  return async (...args) => {
    // Whoever writes hears of a failure through the write's callback. Unheard, the event would end the process.
    for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
    const code = await load()
      .then((command) => command.execute(...args))
      .catch(async (thrown: unknown) => {
        const { printError, exitCodeOf } = await import("./report/errors.js");
        printError(thrown, {});
        return exitCodeOf(thrown);
      });
    await leave(code);
  };
}

async function leave(code: number): Promise<void> {
  process.exitCode = code;
  await flushed();
  const force = async (): Promise<void> => {
    await flushed();
    if (code === EXIT.done && isUsingFiles()) timer.refresh();
    else process.exit(code);
  };
  const timer = setTimeout(() => void force(), code === EXIT.done ? LINGER_MS.done : LINGER_MS.otherwise).unref();
}

/** Unlike a timer or a connection, work on a file comes to an end, and to cut it off would lose data. */
function isUsingFiles(): boolean {
  return process.getActiveResourcesInfo().some((kind) => /^(?:FSReq|CloseReq|FileHandleCloseReq)/.test(kind));
}

/** `process.exit` drops what a slow pipe has not taken yet. */
async function flushed(): Promise<void> {
  for (const stream of [process.stdout, process.stderr]) {
    if (stream.writableLength > 0) await new Promise((resolve) => stream.write("", resolve));
  }
}

/** Calls `stop` at the first Ctrl-C or SIGTERM, and exits at the second. Returns a function that ends this. */
export function onInterrupt(stop: (signal: NodeJS.Signals) => void): () => void {
  let firstMs: number | undefined;
  const listener = (signal: NodeJS.Signals): void => {
    if (firstMs === undefined) {
      firstMs = performance.now();
      stop(signal);
    } else if (performance.now() - firstMs > ECHO_MS) process.exit(EXIT.interrupted);
  };
  process.on("SIGINT", listener).on("SIGTERM", listener);
  return () => void process.off("SIGINT", listener).off("SIGTERM", listener);
}
