import { availableParallelism, cpus, platform } from "node:os";
import { formatMetric, formatNumber, formatTime } from "./format.js";

const VERDICT_HEADINGS = ["Case", "Measure", "Millrace", "Against", "Ratio", "Target", "Result"];
const SIDE_HEADINGS = ["Case", "Side", "Median", "Range", "Each", "Other measures"];

export const describeMachine = () =>
  `Node ${process.versions.node} on ${platform()}, ${availableParallelism()} cores (${cpus()[0]?.model.trim()})`;

function sideCells({ per }, { metrics, fastest, slowest, error }) {
  if (error) return ["FAILED", "", "", ""];
  const { time, ...others } = metrics;
  return [
    formatTime(time),
    `${formatTime(fastest)} to ${formatTime(slowest)}`,
    per ? `${formatTime(time / per.count)}/${per.unit}, ${formatNumber((per.count / time) * 1000)}/s` : "",
    Object.entries(others)
      .map(([metric, value]) => `${metric} ${formatMetric(metric, value)}`)
      .join(", "),
  ];
}

function verdictRows({ definition: { name }, verdicts, skipped }) {
  if (skipped) return [[name, "", "", "", "", "", `skipped: ${skipped}`]];
  return verdicts.map(({ side, metric, value, rival, rivalValue, ratio, goal, status }) => [
    side === "millrace" ? name : `${name} (${side})`,
    metric,
    formatMetric(metric, value),
    rival ? `${rival} ${formatMetric(metric, rivalValue)}` : "",
    Number.isFinite(ratio) ? `${formatNumber(ratio)}×` : "",
    goal,
    status,
  ]);
}

/** A Markdown table, aligned so that it also reads well in a terminal. */
export function table(headings, rows) {
  const widths = headings.map((heading, column) => Math.max(heading.length, ...rows.map((row) => row[column].length)));
  const line = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`;
  return [headings, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n");
}

export function printSide(definition, side, measured) {
  const [time, range, ...rest] = sideCells(definition, measured);
  const details = measured.error?.message ?? [range.padEnd(20), ...rest.filter(Boolean)].join("  ");
  console.log(`  ${side.padEnd(24)} ${time.padStart(8)}  ${details}`);
}

/** The case that does worst at a target. One that could not be judged is worse than any that was. */
export function worstCase(cases, target) {
  const { better } = cases[0].definition.targets[target];
  const merit = ({ verdicts }) => {
    const { ratio, value } = verdicts[target] ?? {};
    return (better === undefined ? 1 / (ratio ?? value) : ratio) || 0;
  };
  return cases.reduce((worst, other) => (merit(other) < merit(worst) ? other : worst));
}

/** Of the cases in one group, each target is reported for the case where it does worst. */
function worstOfGroup(cases) {
  if (cases.every(({ skipped }) => skipped)) return cases;
  return cases[0].definition.targets.map((_, target) => {
    const worst = worstCase(cases, target);
    return { ...worst, verdicts: [worst.verdicts[target]] };
  });
}

export const verdictTable = (groups) => table(VERDICT_HEADINGS, groups.flatMap(worstOfGroup).flatMap(verdictRows));

export function markdownReport(groups, summary) {
  const outcomes = groups.flat();
  const sideRows = outcomes.flatMap(({ definition, sides }) =>
    [...sides].map(([side, measured]) => [definition.name, side, ...sideCells(definition, measured)]),
  );
  const workRows = outcomes.map(({ definition }) => [definition.name, definition.title]);
  const parts = [describeMachine(), summary, table(["Case", "Work"], workRows), table(SIDE_HEADINGS, sideRows)];
  return `${parts.join("\n\n")}\n`;
}
