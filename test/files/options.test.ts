import { flow, run } from "millrace";
import { glob, readCsv, readJsonl, readLines, writeCsv, writeJsonl } from "millrace/files";
import { expect, test } from "vitest";

test.each([
  ["readCsv", readCsv, "headers"],
  ["readJsonl", readJsonl, "shema"],
  ["readLines", readLines, "skipBlank"],
  ["glob", glob, "exclude"],
  ["writeCsv", writeCsv, "append"],
  ["writeJsonl", writeJsonl, "append"],
])("%s refuses an option that it does not have", (name, make, option) => {
  expect(() => make("rows", { [option]: true })).toThrow(`${name}() has no option "${option}"; it takes `);
  expect(() => make("rows", { [option]: undefined })).not.toThrow();
});

test("an encoding given in place of the options is refused", () => {
  expect(() => readLines("rows", "latin1")).toThrow("needs its options to be an object");
});

test("a reader passed by name takes a step's context for no options", async () => {
  const lines = await run(flow("lines").collect(readLines), new URL(import.meta.url));
  expect(lines[0]).toMatch(/^import /);
});
