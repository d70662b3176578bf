import { printable } from "../../support/text.js";
import { toJson } from "../../text/json-text.js";
import type { Id } from "../../graph/ids.js";
import { inColumns } from "../columns.js";
import type { Summary } from "./summaries.js";

interface Heading {
  readonly algorithm: string;
  readonly directed: boolean;
  readonly vertices: number;
  readonly edges: number;
}

/** The flags for the options that errors advise. */
const FLAGS = new Map(
  Object.entries({ source: "--source-column", target: "--target-column", skipLines: "--skip-lines" }),
);
for (const name of ["vertices", "header", "columns", "types", "delimiter", "decimal", "encoding", "format", "weight"])
  FLAGS.set(name, `--${name}`);

/** Turns advice such as `skipLines: 2` into the flag that a user of the command line can give. */
export function inFlagTerms(message: string, inVertexFile: boolean): string {
  return message
    .replace("`header: false`", "--no-header")
    .replace("`vertices: { path, id }`", "--id-column")
    .replace(/`(\w+)(?:: "?([^`"]+)"?)?`/g, (advice, option: string, value?: string) => {
      const flag = inVertexFile && option === "skipLines" ? "--vertex-skip-lines" : FLAGS.get(option);
      return flag === undefined ? advice : value === undefined ? flag : `${flag} ${value}`;
    });
}

function shown(value: Id | undefined): string {
  if (typeof value !== "number") return printable(value ?? "");
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(7)));
}

function table(rows: Summary["top"]): string[] {
  const keys = [...new Set(rows.flatMap((row) => Object.keys(row)))];
  return inColumns([keys, ...rows.map((row) => keys.map((key) => shown(row[key])))]);
}

/** A table for a person, or JSON for a program. */
export function reportText(heading: Heading, { totals, top }: Summary, isTerminal: boolean): string {
  if (!isTerminal) return `${toJson({ ...heading, ...totals, top })}\n`;
  const { algorithm, directed, vertices, edges } = heading;
  const lines = [
    `${algorithm} of ${vertices} vertices and ${edges} ${directed ? "directed" : "undirected"} edges`,
    ...Object.entries(totals).map(([name, value]) => `${name}: ${shown(value)}`),
    ...(top.length === 0 ? [] : ["", ...table(top)]),
  ];
  return `${lines.join("\n")}\n`;
}
