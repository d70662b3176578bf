import { statSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseInput } from "../../src/cli/run/input.js";
import { flowFile, millrace, scratch } from "./support.js";

test("any key=value pairs arrive as they were written, over any --input", () => {
  const key = fc.oneof(fc.constantFrom("__proto__", "constructor", "a.b", "0"), fc.stringMatching(/^[^=]+$/));
  const pairs = fc.uniqueArray(fc.tuple(key, fc.string()), { selector: ([name]) => name });
  const arrives = (given: [string, string][], base: Record<string, number>) => {
    const input = parseInput(
      given.map((pair) => pair.join("=")),
      JSON.stringify(base),
    ) as object;
    expect(new Map(Object.entries(input))).toEqual(new Map<string, unknown>([...Object.entries(base), ...given]));
    expect(Object.getPrototypeOf(input)).toBe(Object.prototype);
  };
  fc.assert(fc.property(pairs, fc.dictionary(key, fc.nat()), arrives), { seed: 9, numRuns: 300 });
});

test("a long id in --input is not rounded, and a long list one level down is printed whole", async () => {
  const body = `export default flow("f").step("s", ({ id }) => ({ id, none: undefined, list: [...Array(600).keys()] }));`;
  const { stdout } = await millrace(scratch(flowFile(body)), "run", "f.ts", "--input", '{"id":9007199254740993}');
  expect(JSON.parse(stdout)).toEqual({ id: "9007199254740993", list: [...Array(600).keys()] });
});

test("a file that nobody waited for is written to its end", async () => {
  const folder = scratch(
    flowFile(`import { appendFile } from "node:fs/promises";
      async function write() { for (const due = Date.now() + 2300; Date.now() < due; ) await appendFile("out", ""); await appendFile("out", "end"); }
      export default flow("f").step("s", () => void write());`),
  );
  await millrace(folder, "run", "f.ts");
  expect(statSync(join(folder, "out")).size).toBe(3);
});
