import { existsSync, statSync } from "node:fs";
import { listVersions, prune, type StoredVersion } from "../durable/cache/maintenance.js";
import { formatCompact, formatCount, formatTime, plural, printable } from "../support/text.js";
import { inColumns } from "./columns.js";
import { EXIT, UsageError } from "./exit.js";

interface CacheFlags {
  readonly step?: string;
  readonly prune?: boolean;
  readonly olderThan?: number;
  readonly all?: boolean;
  readonly json?: boolean;
}

const HEADINGS = ["step", "version", "params", "entries", "size", "last used", ""];

/** Runs `millrace cache`, and returns its exit code. */
export function execute(file: string, { step, prune: isPruning, olderThan, all, json }: CacheFlags): number {
  if (!isPruning && (all || olderThan !== undefined)) throw new UsageError("--all and --older-than need --prune");
  if (!existsSync(file))
    throw new UsageError(`There is no cache at ${file}. Name the file, or go to the flow's working folder`);
  const list = (): StoredVersion[] => listVersions(file).filter(({ name }) => (step ?? name) === name);
  if (step !== undefined && list().length === 0) throw new UsageError(`${file} has no results of a step "${step}"`);
  const onlyOld = !all && olderThan === undefined;
  const pruned = isPruning ? prune(file, { step, onlyOld, olderThanMs: olderThan }) : undefined;
  const versions = list();
  const bytes = statSync(file).size;
  if (json) {
    const report = versions.map(({ id: _id, used, ...version }) => ({ ...version, lastUsed: new Date(used) }));
    process.stdout.write(`${printable(JSON.stringify({ file, bytes, pruned, versions: report }))}\n`);
  } else {
    const deleted = pruned === undefined ? "" : `, after deleting ${plural(pruned, "result")}`;
    const lines = [
      `${printable(file)}: ${sizeText(bytes)}${deleted}`,
      ...(versions.length > 0 ? ["", ...table(versions)] : []),
    ];
    process.stdout.write(`${lines.join("\n")}\n`);
  }
  return EXIT.done;
}

function table(versions: readonly StoredVersion[]): string[] {
  const rows = versions.map(({ kind, name, version, params, entries, bytes, used, isCurrent }) => [
    printable(name),
    printable(version) || "-",
    params.slice(0, 8) || "-",
    formatCount(entries),
    sizeText(bytes),
    formatTime(new Date(used)),
    kind === "distinct" ? "remembered keys" : isCurrent ? "" : "old",
  ]);
  return inColumns([HEADINGS, ...rows], [HEADINGS.indexOf("entries"), HEADINGS.indexOf("size")]);
}

function sizeText(bytes: number): string {
  return formatCompact(bytes).replace(/[kMG]?$/, " $&B");
}
