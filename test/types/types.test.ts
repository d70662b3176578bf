import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import ts from "typescript";
import { describe, expect, it } from "vitest";

const pathOf = (file: string) => fileURLToPath(new URL(file, import.meta.url));
const [inference, mistakes] = [pathOf("fixtures/inference.ts"), pathOf("fixtures/mistakes.ts")];
const { exports } = JSON.parse(readFileSync(pathOf("../../package.json"), "utf8"));
const entries = Object.values<any>(exports).flatMap(({ types }) => (types ? pathOf(`../../${types}`) : []));

const DIRECTIVE = "// @ts-expect-error ";

// No `paths`: "millrace" resolves through package.json to the built declarations, as it does for a user.
const options = {
  strict: true,
  module: ts.ModuleKind.NodeNext,
  target: ts.ScriptTarget.ES2023,
  lib: ["lib.es2023.d.ts"],
  types: ["node"],
};
const host = ts.createCompilerHost(options);
host.readFile = (file) =>
  file === mistakes ? readFileSync(file, "utf8").replaceAll(DIRECTIVE, "// ") : ts.sys.readFile(file);
const program = ts.createProgram([inference, mistakes, ...entries], options, host);
const declarations = program.getSourceFiles().filter(({ fileName }) => fileName.startsWith(pathOf("../../dist/")));

const lineOf = (file: ts.SourceFile, position: number) => file.getLineAndCharacterOfPosition(position).line + 1;

function errorsIn(file: ts.SourceFile) {
  return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map((error) => ({
    file: file.fileName,
    line: lineOf(file, error.start!),
    message: ts.flattenDiagnosticMessageText(error.messageText, "\n"),
  }));
}

describe("the published types", () => {
  it("compile on their own", () => {
    expect(declarations.map(({ fileName }) => fileName)).toEqual(expect.arrayContaining(entries));
    expect(declarations.flatMap(errorsIn)).toEqual([]);
  });

  it("hold no any", () => {
    const found: string[] = [];
    for (const file of declarations) {
      const visit = (node: ts.Node): void => {
        if (node.kind === ts.SyntaxKind.AnyKeyword) found.push(`${file.fileName}:${lineOf(file, node.pos)}`);
        ts.forEachChild(node, visit);
      };
      visit(file);
    }
    expect(found).toEqual([]);
  });

  it("are inferred along a chain, for every method", () => {
    expect(errorsIn(program.getSourceFile(inference)!)).toEqual([]);
  });
});

describe("a mistake is one compile error that names it:", () => {
  const lines = readFileSync(mistakes, "utf8").split("\n");
  const cases = lines.flatMap((text, at) =>
    text.startsWith(DIRECTIVE) ? { code: lines[at + 1], line: at + 2, says: text.slice(DIRECTIVE.length) } : [],
  );

  it.each(cases)("$code", ({ line, says }) => {
    const messages = errorsIn(program.getSourceFile(mistakes)!)
      .filter((error) => error.line === line)
      .map(({ message }) => message);
    expect(messages).toEqual([expect.stringContaining(says)]);
  });
});
