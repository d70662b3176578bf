import { PassThrough } from "node:stream";
import { splitLines } from "../text/lines.js";
import { LINES, RowCutter } from "../text/row-cutter.js";
import { BadItem, FlowError, Source, type SourceReader } from "../index.js";
import { DEFAULT_MAX_BYTES, detailsOf, type Command, type CommandDetails } from "./command.js";
import { CommandError } from "./errors.js";
import { RunningCommand } from "./running-command.js";

/**
 * The lines that a program writes to standard output, as they come and without their ends. It starts when the source
 * is read, waits while its reader does, and is ended with all its processes if reading stops early. If it fails, so
 * does the source, after the last line.
 *
 * @example .mapJoin((cwd) => execLines({ command: "git", args: ["ls-files"], cwd }), checkFile)
 */
export function execLines(command: Command): Source<string> {
  const details = detailsOf(command);
  if (details.encoding === "base64") throw new FlowError("INVALID_OPTION", "base64 has no lines: use exec");
  return new CommandSource(details);
}

class CommandSource extends Source<string, undefined> {
  constructor(private readonly details: CommandDetails) {
    super();
  }

  /** There is no place to resume at: a journal runs the command again, and checks the lines that it skips. */
  fingerprint(): undefined {
    return undefined;
  }

  async open(): Promise<SourceReader<string, undefined>> {
    const { command, encoding, maxBytes: maxRowBytes = DEFAULT_MAX_BYTES } = this.details;
    const running = new RunningCommand(this.details);
    const stream = running.stdout.pipe(new PassThrough(), { end: false });
    // The last line needs no line end, unless the command was cut off in the middle of it.
    running.exitCode.then(
      () => stream.end(),
      (error: unknown) =>
        error instanceof CommandError && error.code === "EXIT_CODE" ? stream.end() : stream.destroy(),
    );
    const cutter = await RowCutter.open({ name: command, stream }, { encoding, maxRowBytes });
    return {
      async read() {
        const cut = await cutter.cut(LINES).catch(async (error: unknown) => {
          if (stream.destroyed) await running.exitCode;
          throw error;
        });
        if (!cut) return void (await running.exitCode);
        const lines = splitLines(cut.bytes.toString());
        const items = cut.exceeds ? [new BadItem(lines[0], tooLong(command, maxRowBytes))] : lines;
        return { items, cursorAfter: () => undefined };
      },
      async close() {
        await running.cancel();
        cutter.input.close();
      },
    };
  }
}

function tooLong(command: string, maxBytes: number): CommandError {
  return new CommandError("OUTPUT_TOO_LARGE", command, `wrote a line of more than ${maxBytes} bytes. Raise maxBytes`);
}
