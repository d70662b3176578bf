import { findProblems } from "../flow/check.js";
import { plural, printable } from "../support/text.js";
import { EXIT, say } from "./exit.js";
import { loadFlow } from "./load-flow.js";
import { findDefinition, locationText } from "../support/source-location.js";

/** Runs `millrace check`, and returns its exit code. */
export async function execute(file: string): Promise<number> {
  const { program } = await loadFlow(file);
  const problems = findProblems(program);
  if (problems.length === 0) {
    const nodes = program.sites.filter(({ kind }) => kind !== "input" && kind !== "end");
    process.stdout.write(`${printable(program.root.address)}: ${plural(nodes.length, "node")}, no problems\n`);
    return EXIT.done;
  }
  for (const { node, message } of problems) {
    const place = findDefinition(node);
    say(`${place ? locationText(place) : file}: ${printable(node)}: ${message}`);
  }
  say(plural(problems.length, "problem"));
  return EXIT.usage;
}
