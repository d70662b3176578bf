import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { millrace, scratch } from "../cli/support.js";

const manual = readFileSync(new URL("../../docs/model.md", import.meta.url), "utf8");
const figures = [...manual.matchAll(/```ts\n(.*?export default \w+;\n).*?\]\((images\/[\w-]+\.svg)\)/gs)];

test("the manual has a picture of each kind of arrow", () => {
  const names = ["fork-join", "dispatch", "map", "map-join", "gather", "shared-node"];
  expect(figures.map((figure) => figure[2])).toEqual(names.map((name) => `images/${name}.svg`));
});

// `npx vitest run test/drawing --update` draws them again.
test.each(figures.map(([, source, picture]) => [picture, source]))(
  "%s is what the code above it draws now",
  async (picture, source) => {
    const { stdout } = await millrace(scratch({ "f.ts": source }), "graph", "f.ts");
    await expect(stdout).toMatchFileSnapshot(`../../docs/${picture}`);
  },
);
