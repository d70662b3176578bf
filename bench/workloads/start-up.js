import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

const SMALL_FLOW = `import { flow } from "millrace";

export default flow<{ count: string }>("answer")
  .step("parse", ({ count }): number => Number(count))
  .step("double", (count: number) => count * 2);
`;

/** Imports `specifier`, and answers with the type of one of its exports. */
const importing = (specifier, name) => () => async () => typeof (await import(specifier))[name];

export default [
  {
    name: "start-up-import",
    title: "import the library in a new process",
    fresh: true,
    expected: "function",
    targets: [{ better: 2 }],
    sides: {
      millrace: importing("millrace", "flow"),
      rxjs: importing("rxjs", "from"),
      // One module of Effect: the package's root takes several times as long.
      effect: importing("effect/Effect", "runPromise"),
    },
  },
  {
    name: "start-up-cli",
    title: "millrace run on a small .ts flow, from spawn to exit",
    setUp({ dir }) {
      writeFileSync(join(dir, "answer.ts"), SMALL_FLOW);
      writeFileSync(join(dir, "answer.cjs"), "console.log(42);");
    },
    expected: "42",
    targets: [{ within: 4, against: "baseline node" }],
    sides: {
      millrace: { command: ({ dir }) => [CLI, "run", join(dir, "answer.ts"), "count=21"] },
      "baseline node": { command: ({ dir }) => [join(dir, "answer.cjs")] },
    },
  },
];
