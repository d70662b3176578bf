import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { SaxesParser } from "saxes";
import { describe, expect, test } from "vitest";
import { millrace, scratch } from "../cli/support.js";

const EVERYTHING = fileURLToPath(new URL("fixtures/everything.ts", import.meta.url));
const flowFile = (source: string) => join(scratch({ "f.ts": source }), "f.ts");

async function draw(file: string, format: string) {
  const { code, stdout, stderr } = await millrace(".", "graph", file, "--format", format);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return stdout;
}

/** Throws unless it is well-formed XML. */
function parse(svg: string) {
  const [tags, texts] = [new Set<string>(), [] as string[]];
  const parser = new SaxesParser();
  parser.on("opentag", ({ name }) => tags.add(name));
  parser.on("text", (text) => texts.push(text));
  parser.write(svg).close();
  return { tags: [...tags].sort(), texts };
}

describe("the notation", () => {
  test("gives each method its kind of arrow, in SVG", async () => {
    const links = [...(await draw(EVERYTHING, "svg")).matchAll(/<g class="link (\w+)">(.*)>([^<>]+)<\/text>/g)];
    const kinds = links.map(([, line, parts, label]) => [label, line + (parts.includes('"cross"') ? ", crossed" : "")]);
    expect(Object.fromEntries(kinds)).toEqual({
      call: "dependent",
      loop: "dependent",
      repeat: "dependent",
      "branch: leaf": "dependent",
      "branch: inner": "dependent",
      "forkJoin: sizes": "dependent",
      "forkJoin: rows": "dependent",
      "forkJoin: total": "dependent",
      mapJoin: "dependent, crossed",
      graphJoin: "dependent, crossed",
      dispatch: "dispatched",
      mapDispatch: "dispatched, crossed",
      gather: "dispatched, crossed",
      "on failure": "failure",
    });
  });

  test("is the same in DOT", async () => {
    const dot = await draw(EVERYTHING, "dot");
    expect(dot).toMatch(/label=" gather", style=dashed, arrowhead=normalnonetee/);
    expect(dot).toMatch(/label=" mapJoin", arrowhead=normalnonetee/);
    expect(dot).toMatch(/label=" dispatch", style=dashed, lhead/);
    expect(dot).toMatch(/label="number\\nstateful".*peripheries=2/);
    expect(dot).toMatch(/label="parse\\noffloaded".*box3d/);
    expect(dot.match(/label="audit\\nshared"/g)).toHaveLength(2);
  });

  test("is the same in Mermaid, with a dispatched flow in its owner's box", async () => {
    const mermaid = await draw(EVERYTHING, "mermaid");
    expect(mermaid).toContain('-.-x|"gather 0..n"|');
    expect(mermaid).toContain('--x|"mapJoin 0..n"|');
    expect(mermaid).toContain('-.->|"dispatch"|');
    expect(mermaid).toContain('[("number<br>stateful")]');
    const depthOf = (title: string) =>
      new RegExp(`^( +)subgraph \\w+ \\["${title}"\\]`, "m").exec(mermaid)![1].length / 2;
    expect(["everything", "page", "tree", "echo"].map(depthOf)).toEqual([1, 2, 2, 1]);
  });

  test("has a dot for a flow with no nodes", async () => {
    const file = flowFile('import { flow } from "millrace"; export default flow("empty");');
    expect(await draw(file, "svg")).toContain("<circle");
  });
});

describe("a name stays text", () => {
  const names = [
    "<script>alert(1)<&amp;",
    'a"]; x -> y [label="\\N',
    "`**b**` $$x$$ fa:fa-user %%{init}%%",
    "水車 🌊 direction LR",
  ];
  const source = `import { flow, node } from "millrace";
    export default ${JSON.stringify([...names, "nul\0line\nhalf\ud800"])}.reduce(
      (all, name) => all.forkJoin({ [name]: flow(name).step(name, (x) => x) }, { name }), flow("__proto__"));`;

  test("in SVG", async () => {
    const { tags, texts } = parse(await draw(flowFile(source), "svg"));
    expect(tags).toEqual(["circle", "g", "path", "polygon", "rect", "style", "svg", "text", "title"]);
    expect(texts).toEqual(expect.arrayContaining([...names, "nul\ufffdline\ufffdhalf\ufffd"]));
  });

  test("in DOT", async () => {
    const dot = await draw(flowFile(source), "dot");
    expect(dot).toContain(String.raw`label="a\"]; x -> y [label=\"\\N"`);
    expect(dot).toContain("<&amp;amp;");
  });

  test("in Mermaid", async () => {
    const mermaid = await draw(flowFile(source), "mermaid");
    expect(mermaid).not.toMatch(/[<&`*$%{\\]|fa:|direction LR|x -> y/);
    expect(mermaid).toContain('["#60;script#62;alert#40;1#41;#60;#38;amp#59;"]');
  });
});

describe("millrace graph", () => {
  test("takes the format from the name of the file that it writes", async () => {
    const out = join(scratch(), "flow.MMD");
    expect(await millrace(".", "graph", EVERYTHING, "--out", out)).toEqual({ code: 0, stdout: "", stderr: "" });
    expect(readFileSync(out, "utf8")).toMatch(/^flowchart TB/);
  });

  test.each([
    ["flow.png", "End it in .svg, .dot or .mmd"],
    ["missing/flow.svg", "Cannot write"],
  ])("refuses to write %s", async (name, message) => {
    const { code, stderr } = await millrace(".", "graph", EVERYTHING, "--out", join(scratch(), name));
    expect(code).toBe(2);
    expect(stderr).toContain(message);
  });

  test("refuses an SVG of a flow nested 5,000 deep, and writes its DOT", async () => {
    const file = flowFile(`import { flow } from "millrace";
      let all = flow("leaf").step("last", (x) => x);
      for (let n = 0; n < 5000; n++) all = flow("f").call(all);
      export default all;`);
    const refused = await millrace(".", "graph", file);
    expect(refused.code).toBe(2);
    expect(refused.stderr).toMatch(/too large for SVG: it has 5001 nodes.*--format dot/);
    expect((await draw(file, "dot")).match(/subgraph/g)).toHaveLength(5001);
  });
});
