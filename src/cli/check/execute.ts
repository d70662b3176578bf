import { findProblems } from "../../flow/check.js";
import { EXIT, say } from "../exit.js";
import { loadFlow } from "../load-flow.js";
import { findDefinition, placeText } from "../../support/places.js";
import { plural, printable } from "../text.js";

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
    say(`${place ? placeText(place) : file}: ${printable(node)}: ${message}`);
  }
  say(plural(problems.length, "problem"));
  return EXIT.usage;
}
