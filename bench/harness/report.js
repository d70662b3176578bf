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
function table(headings, rows) {
  const widths = headings.map((heading, column) => Math.max(heading.length, ...rows.map((row) => row[column].length)));
  const line = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`;
  return [headings, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n");
}

export function printSide(definition, side, measured) {
  const [time, range, ...rest] = sideCells(definition, measured);
  const details = measured.error?.message ?? [range.padEnd(20), ...rest.filter(Boolean)].join("  ");
  console.log(`  ${side.padEnd(24)} ${time.padStart(8)}  ${details}`);
}

/** Of the cases in one `group`, each target is reported for the case where it does worst. */
function worstOfGroups(outcomes) {
  const groups = new Map();
  for (const outcome of outcomes) {
    const group = outcome.definition.group ?? outcome;
    groups.set(group, [...(groups.get(group) ?? []), outcome]);
  }
  return [...groups.values()].flatMap((cases) => {
    if (cases.length === 1 || cases[0].skipped) return cases;
    return cases[0].verdicts.map((_, target) => {
      const ratio = ({ verdicts }) => verdicts[target].ratio || 0;
      const worst = cases.reduce((worst, other) => (ratio(other) < ratio(worst) ? other : worst));
      return { ...worst, verdicts: [worst.verdicts[target]] };
    });
  });
}

export function printVerdicts(outcomes) {
  console.log(`\n${table(VERDICT_HEADINGS, worstOfGroups(outcomes).flatMap(verdictRows))}`);
}

export function markdownReport(outcomes) {
  const sideRows = outcomes.flatMap(({ definition, sides }) =>
    [...sides].map(([side, measured]) => [definition.name, side, ...sideCells(definition, measured)]),
  );
  const workRows = outcomes.map(({ definition }) => [definition.name, definition.title]);
  const parts = [
    describeMachine(),
    table(VERDICT_HEADINGS, worstOfGroups(outcomes).flatMap(verdictRows)),
    table(["Case", "Work"], workRows),
    table(SIDE_HEADINGS, sideRows),
  ];
  return `${parts.join("\n\n")}\n`;
}
