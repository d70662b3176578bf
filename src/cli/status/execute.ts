import { foundBy } from "../../engine/watch/gauge.js";
import { bottleneckText } from "../../engine/watch/reasons.js";
import { readJournal, type JournalSummary, type StoredFailure } from "../../durable/sqlite/reader.js";
import { withoutSecrets } from "../../support/secrets.js";
import { formatCount, formatPercent, formatTime, plural, printable, printableLines } from "../../support/text.js";
import { EXIT, UsageError } from "../exit.js";
import { toOutputJson } from "../json.js";
import { statsTable } from "../progress/table.js";
import { accountOf } from "../run/summary.js";
import { serviceStatus, type Status, type StatusFlags } from "./service.js";

const PIPED_WIDTH = 120;
const SHOWN_FAILURES = 20;
const RESUMABLE = "The same command resumes it";
const STATES: Record<JournalSummary["state"], string> = {
  running: "running",
  done: "done",
  failed: `failed. ${RESUMABLE}, and tries what failed again`,
  cancelled: `cancelled. ${RESUMABLE}`,
  interrupted: `interrupted. ${RESUMABLE}`,
};

/** Runs `millrace status`, and returns its exit code, which does not depend on how the run went. */
export async function execute(file: string, flags: StatusFlags): Promise<number> {
  const { json, failures: limit = json ? Infinity : SHOWN_FAILURES } = flags;
  const journal = await readJournal(file);
  const summary = journal.summary();
  if (summary.isService) return print(serviceStatus(journal, summary, flags), json);
  if ((flags.state ?? flags.after ?? flags.limit ?? flags.id) !== undefined) {
    throw new UsageError(`${file} holds a run. --state, --after, --limit and --id are for a service`);
  }
  const failures = journal.failures({ limit: Math.min(limit, summary.failures.stored) });
  const failureCount = summary.failures.stored + summary.failures.omitted;
  const { id, name, state, error, startedAt, input, stats } = summary;
  const report = { id, name, state, error, startedAt, input, nodes: stats?.nodes ?? [], failureCount, failures };
  return print({ report, lines: [...progressLines(summary), ...failureLines(failures, failureCount)] }, json);
}

function print({ report, lines }: Status, json: boolean | undefined): number {
  process.stdout.write(`${json ? printable(toOutputJson(report, withoutSecrets)) : lines.join("\n")}\n`);
  return EXIT.done;
}

function progressLines({ name, state, error, startedAt, input, stats, launch }: JournalSummary): string[] {
  const lines = [
    `${printable(name)}: ${STATES[state]}`,
    `Started ${formatTime(startedAt)} on ${printable(withoutSecrets(input))}`,
  ];
  if (error !== undefined) lines.push(`Stopped by ${printable(withoutSecrets(error))}`);
  if (launch && state !== "running" && state !== "done") {
    lines.push(
      `To resume, in ${printable(launch.folder)}:`,
      `  ${printable(launch.command)}`,
      ...launch.notes.map(printable),
    );
  }
  if (!stats) return lines;
  lines.push("", ...statsTable(stats, process.stdout.columns || PIPED_WIDTH));
  const joins = stats.nodes.filter(({ items }) => items?.read);
  if (joins.length > 0) lines.push("");
  for (const join of joins) {
    const { done = 0, total } = join.progress ?? {};
    const share = total ? `, ${foundBy(join) ?? `${formatPercent(done / total)} through its source`}` : "";
    lines.push(accountOf(join, state === "done") + share);
  }
  const why = state === "running" && bottleneckText(stats);
  return why ? [...lines, `Why it waits: ${why}`, ...(stats.advice ? [`  ${stats.advice}`] : [])] : lines;
}

function failureLines(failures: readonly StoredFailure[], count: number): string[] {
  if (count === 0) return [];
  const shown = failures.length < count ? `, of which these are the first ${formatCount(failures.length)}` : "";
  const more = failures.length > 0 && shown ? ["For more, add --failures N"] : [];
  return ["", `${plural(count, "failure")}${failures.length > 0 ? shown : ""}`, ...failures.map(describe), ...more];
}

function describe({ code, message, attempts, handled, input }: StoredFailure): string {
  const traits = [code, attempts > 1 && plural(attempts, "attempt"), handled && "handled"].filter(Boolean);
  const text = `${message} (${traits.join(", ")})\ninput: ${input}`;
  return `  ${printableLines(withoutSecrets(text)).replaceAll("\n", "\n    ")}`;
}
