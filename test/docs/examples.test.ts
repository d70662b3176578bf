// Every `ts` block of the manual is a program. It must type-check and run, and print the `text` block that follows it.
import { execFile } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import ts from "typescript";
import { afterAll, describe, expect, test } from "vitest";

const root = resolve(import.meta.dirname, "../..");
const pages = ["README.md", ...readdirSync(join(root, "docs")).map((name) => `docs/${name}`)]
  .filter((page) => page.endsWith(".md"))
  .map((page) => ({ page, text: readFileSync(join(root, page), "utf8") }));

const scratch = mkdtempSync(join(tmpdir(), "millrace-docs-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));
writeFileSync(join(scratch, "package.json"), '{ "type": "module" }');
mkdirSync(join(scratch, "node_modules"));
symlinkSync(root, join(scratch, "node_modules/millrace"));
for (const name of ["zod", "valibot", "@types", "@opentelemetry"]) {
  symlinkSync(join(root, "node_modules", name), join(scratch, "node_modules", name));
}

const examples = pages.flatMap(({ page, text }) =>
  [...text.matchAll(/^```ts\n(.*?)^```\n(?:\n```text\n(.*?)^```)?/gms)].map((match) => {
    const where = `${page}:${text.slice(0, match.index).split("\n").length}`;
    const file = join(scratch, where.replace(/\W/g, "-"), "example.ts");
    mkdirSync(dirname(file));
    writeFileSync(file, `${match[1]}export {};\n`);
    return { where, file, code: match[1], output: match[2] };
  }),
);

describe("the manual's examples", () => {
  test("type-check against the built declarations", () => {
    const program = ts.createProgram(
      examples.map(({ file }) => file),
      {
        strict: true,
        noEmit: true,
        skipLibCheck: true,
        module: ts.ModuleKind.NodeNext,
        target: ts.ScriptTarget.ES2023,
        types: ["node"],
        typeRoots: [join(root, "node_modules/@types")],
      },
    );
    const host = { getCanonicalFileName: String, getCurrentDirectory: () => scratch, getNewLine: () => "\n" };
    expect(ts.formatDiagnostics(ts.getPreEmitDiagnostics(program), host)).toBe("");
  });

  test.concurrent.each(examples)("$where runs", async ({ file, code, output }) => {
    const script = file.replace(/ts$/, "js");
    const compilerOptions = { module: ts.ModuleKind.ESNext, target: ts.ScriptTarget.ES2023 };
    writeFileSync(script, ts.transpileModule(code, { compilerOptions }).outputText);
    // A flow file that ends by showing its command is run by that command.
    const command = /^\/\/ (?:npx )?millrace run \S+ ?(.*)\n$/m.exec(code)?.[1];
    const isFlowFile = command !== undefined && output !== undefined;
    const args = isFlowFile
      ? [join(root, "dist/cli.js"), "run", file, ...command.split(" ").filter(Boolean)]
      : [script];
    const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: dirname(file) });
    if (output !== undefined) expect(stdout).toBe(output);
  });
});

test("the manual's links lead to files that exist", () => {
  const broken = pages.flatMap(({ page, text }) =>
    [...text.replace(/^```.*?^```/gms, "").matchAll(/\]\((?!https?:|#)([^)#\s]+)/g)]
      .filter(([, target]) => !existsSync(join(root, dirname(page), target)))
      .map(([, target]) => `${page}: ${target}`),
  );
  expect(broken).toEqual([]);
});
