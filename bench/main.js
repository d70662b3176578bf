import { existsSync, readdirSync, symlinkSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { HEADLINE, headlineTable, isHeadline, shortened } from "./harness/headline.js";
import { measureCase } from "./harness/measure.js";
import { describeMachine, markdownReport, printSide, verdictTable } from "./harness/report.js";
import { judge } from "./harness/targets.js";

const USAGE = `Usage: node bench/main.js [NAME...] [--all] [--side SIDE]... [--runs N] [--smoke] [--markdown FILE] [--profile DIR] [--list]
See bench/README.md.`;
const WORKLOADS = new URL("workloads/", import.meta.url);
/** What a side of a headline case may spend on its runs, so that the whole table takes under ten minutes. */
const HEADLINE_BUDGET_MS = 2000;

/** Lets workloads, their flow files and their workers import "millrace" as a user does, and get this checkout. */
function linkPackage() {
  const modules = fileURLToPath(new URL("node_modules", WORKLOADS));
  const link = join(modules, "millrace");
  mkdirSync(modules, { recursive: true });
  rmSync(link, { force: true });
  symlinkSync(fileURLToPath(new URL("..", import.meta.url)), link, "junction");
}

async function findCases(filters, all) {
  const cases = [];
  for (const file of readdirSync(WORKLOADS).filter((name) => name.endsWith(".js"))) {
    const module = new URL(file, WORKLOADS).href;
    const declared = (await import(module)).default;
    cases.push(...[declared].flat().map((definition) => ({ ...definition, module, file })));
  }
  const matches = ({ name, file }) => filters.some((filter) => name.startsWith(filter) || file.startsWith(filter));
  if (filters.length > 0) return cases.filter(matches);
  return all ? cases : cases.filter(isHeadline);
}

/** The headline groups come first. A case with no group is a group of its own. */
function inGroups(cases) {
  const groups = new Map(Object.keys(HEADLINE).map((group) => [group, []]));
  for (const chosen of cases) {
    const group = chosen.definition.group ?? chosen;
    groups.set(group, [...(groups.get(group) ?? []), chosen]);
  }
  return [...groups.values()].filter((group) => group.length > 0);
}

function refuse(message) {
  console.error(`${message}\n${USAGE}`);
  process.exit(2);
}

function parseCommandLine() {
  const options = {
    all: { type: "boolean" },
    smoke: { type: "boolean" },
    side: { type: "string", multiple: true },
    runs: { type: "string" },
    markdown: { type: "string" },
    profile: { type: "string" },
    list: { type: "boolean" },
  };
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    return refuse(error.message);
  }
}

const { values: options, positionals: filters } = parseCommandLine();
if (options.runs !== undefined && !/^[1-9]\d*$/.test(options.runs)) refuse("--runs needs a whole number, 1 or more.");
if (!existsSync(new URL("../dist/index.js", import.meta.url))) refuse("Build first: npm run build:js");
linkPackage();
if (options.smoke) process.env.BENCH_SMOKE = "1";

const isShortened = (definition) => isHeadline(definition) && !options.all;
const isChosen = (side) => options.side?.some((prefix) => side.startsWith(prefix)) ?? true;
const cases = (await findCases(filters, options.all))
  .map((definition) => (isShortened(definition) ? shortened(definition) : definition))
  .map((definition) => ({ definition, sides: Object.keys(definition.sides).filter(isChosen) }))
  .filter(({ sides }) => sides.length > 0);
if (cases.length === 0) refuse("No case matches. --list shows the cases and their sides.");

if (options.list) {
  for (const { definition, sides } of cases) console.log(`${definition.name}: ${sides.join(", ")}`);
  process.exit();
}

function runsOf(definition) {
  if (options.smoke) return { warmUps: 0, runs: 1, budgetMs: Infinity };
  const budgetMs = isShortened(definition) && options.runs === undefined ? HEADLINE_BUDGET_MS : Infinity;
  return { warmUps: definition.warmUps ?? 1, runs: Number(options.runs ?? definition.runs ?? 5), budgetMs };
}

async function outcomeOf({ definition, sides }) {
  console.log(`\n${definition.name}: ${definition.title}`);
  const skipped = await definition.skip?.();
  if (skipped) {
    console.log(`  skipped: ${skipped}`);
    return { definition, skipped, verdicts: [], sides: new Map() };
  }
  const onSide = (side, measured) => printSide(definition, side, measured);
  const measured = await measureCase(definition, { sides, ...runsOf(definition), profile: options.profile, onSide });
  return { definition, sides: measured, verdicts: judge(definition, measured) };
}

/** The README's table last. It leaves out the sides and targets that only `--all` runs, so those go in the other. */
function summaryOf(groups) {
  const others = groups.filter(([{ definition }]) => !isShortened(definition));
  const headline = groups.filter(([{ definition }]) => isHeadline(definition)).map((group) => group.map(asHeadline));
  return [others.length > 0 && verdictTable(others), headline.length > 0 && headlineTable(headline)]
    .filter(Boolean)
    .join("\n\n");
}

function asHeadline(outcome) {
  const { targets } = shortened(outcome.definition);
  const verdicts = outcome.verdicts.filter((_, target) => targets.includes(outcome.definition.targets[target]));
  return { ...outcome, definition: { ...outcome.definition, targets }, verdicts };
}

console.log(options.smoke ? "A smoke run: results are checked, and the figures mean nothing." : describeMachine());
const groups = [];
for (const group of inGroups(cases)) {
  const measured = [];
  for (const chosen of group) measured.push(await outcomeOf(chosen));
  groups.push(measured);
  console.log(`\n${summaryOf([measured])}\n(${Math.round(process.uptime())} s so far)`);
  if (options.markdown) writeFileSync(options.markdown, markdownReport(groups, summaryOf(groups)));
}
if (groups.length > 1) console.log(`\n${summaryOf(groups)}`);

const outcomes = groups.flat();
const failed = outcomes.some(({ sides }) => [...sides.values()].some((side) => side.error));
const missed = outcomes.some(({ verdicts }) => verdicts.some(({ status }) => status === "MISSED"));
process.exit(failed || (missed && !options.smoke) ? 1 : 0);
