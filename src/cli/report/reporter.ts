import { inspect } from "node:util";
import { preview } from "../../errors/message.js";
import type { LogEntry, LogLevel } from "../../flow/context.js";
import { withoutCredentials } from "../../support/secrets.js";
import { HIDDEN, printable, printableLines } from "../../support/text.js";
import { toOutputJson } from "../json.js";
import { paint } from "../paint.js";
import { printError, reportErrors, type ErrorContext } from "./errors.js";

export type MessageKind = "progress" | "summary" | "notice" | "resume" | "inspector" | "follow";

/** All that `millrace run` says on stderr. */
export interface Reporter {
  log(entry: LogEntry): void;
  /** `text` is for people, and must be printable already. `fields` say the same to a program. */
  tell(kind: MessageKind, text: string, fields?: object): void;
  fail(thrown: unknown, context: ErrorContext): void;
}

const LEVEL_STYLES = { debug: "dim", warn: "yellow", error: "red" } as const;

export const textReporter: Reporter = {
  log({ level, node, message, data }) {
    const detail = data === undefined ? "" : ` ${inspect(data, { depth: 4, breakLength: Infinity })}`;
    const text = printableLines(withoutCredentials(`${message}${detail}`)).replaceAll("\n", "\n  ");
    const label = level === "info" ? "" : `${paint(LEVEL_STYLES[level], level)} `;
    process.stderr.write(`${label}${paint("dim", `[${printable(node)}]`)} ${text}\n`);
  },
  tell: (_kind, text) => void process.stderr.write(`${text}\n`),
  fail: printError,
};

/** One JSON object a line, each with `time`, `level` and `type`. */
export const jsonReporter: Reporter = {
  log({ level, node, message, data }) {
    try {
      writeJson(level, "log", { node, message, data });
    } catch {
      writeJson(level, "log", { node, message: String(message), data: preview(data) });
    }
  },
  tell: (kind, text, fields) => writeJson("info", kind, fields ?? { message: text }),
  fail(thrown, context) {
    const { reports, omitted } = reportErrors(thrown, context);
    for (const report of reports) writeJson("error", "failure", report);
    if (omitted > 0) writeJson("error", "failure", { message: "more failures, of other kinds", count: omitted });
  },
};

function writeJson(level: LogLevel, type: string, fields: object): void {
  const json = toOutputJson({ time: new Date(), level, type, ...fields }, (text, key) =>
    /authorization$/i.test(key) ? HIDDEN : withoutCredentials(text),
  );
  process.stderr.write(`${printable(json)}\n`);
}
