import { existsSync, readdirSync, symlinkSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { measureCase } from "./harness/measure.js";
import { describeMachine, markdownReport, printSide, printVerdicts } from "./harness/report.js";
import { judge } from "./harness/targets.js";

const USAGE = `Usage: node bench/main.js [NAME...] [--side SIDE]... [--runs N] [--markdown FILE] [--profile DIR] [--list]
See bench/README.md.`;
const WORKLOADS = new URL("workloads/", import.meta.url);

/** Lets workloads, their flow files and their workers import "millrace" as a user does, and get this checkout. */
function linkPackage() {
  const modules = fileURLToPath(new URL("node_modules", WORKLOADS));
  const link = join(modules, "millrace");
  mkdirSync(modules, { recursive: true });
  rmSync(link, { force: true });
  symlinkSync(fileURLToPath(new URL("..", import.meta.url)), link, "junction");
}

async function findCases(filters) {
  const cases = [];
  for (const file of readdirSync(WORKLOADS).filter((name) => name.endsWith(".js"))) {
    const module = new URL(file, WORKLOADS).href;
    const declared = (await import(module)).default;
    cases.push(...[declared].flat().map((definition) => ({ ...definition, module, file })));
  }
  const matches = ({ name, file }) => filters.some((filter) => name.startsWith(filter) || file.startsWith(filter));
  return filters.length === 0 ? cases : cases.filter(matches);
}

function refuse(message) {
  console.error(`${message}\n${USAGE}`);
  process.exit(2);
}

function parseCommandLine() {
  const options = {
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

const isChosen = (side) => options.side?.some((prefix) => side.startsWith(prefix)) ?? true;
const cases = (await findCases(filters))
  .map((definition) => ({ definition, sides: Object.keys(definition.sides).filter(isChosen) }))
  .filter(({ sides }) => sides.length > 0);
if (cases.length === 0) refuse("No case matches. --list shows the cases and their sides.");

if (options.list) {
  for (const { definition, sides } of cases) console.log(`${definition.name}: ${sides.join(", ")}`);
  process.exit();
}

console.log(describeMachine());
const outcomes = [];
for (const { definition, sides } of cases) {
  console.log(`\n${definition.name}: ${definition.title}`);
  const skipped = await definition.skip?.();
  if (skipped) {
    console.log(`  skipped: ${skipped}`);
    outcomes.push({ definition, skipped, verdicts: [], sides: new Map() });
    continue;
  }
  const runs = Number(options.runs ?? definition.runs ?? 5);
  const onSide = (side, measured) => printSide(definition, side, measured);
  const measured = await measureCase(definition, { sides, runs, profile: options.profile, onSide });
  outcomes.push({ definition, sides: measured, verdicts: judge(definition, measured) });
}

printVerdicts(outcomes);
if (options.markdown) writeFileSync(options.markdown, markdownReport(outcomes));
const failed = outcomes.some(({ sides }) => [...sides.values()].some((side) => side.error));
const missed = outcomes.some(({ verdicts }) => verdicts.some(({ status }) => status === "MISSED"));
process.exit(failed || missed ? 1 : 0);
