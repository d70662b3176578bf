import { readFileSync } from "node:fs";
import { run } from "millrace";
import { describe, expect, it } from "vitest";
import lockfileGraph from "../../examples/lockfile-graph.js";
import { save } from "./support.js";

const report = (lockfile: string) => run(lockfileGraph, { lockfile });

const needs = (...names: string[]) => Object.fromEntries(names.map((name) => [name, "*"]));

describe("the lockfile example", () => {
  it("resolves nested copies and workspaces as Node does, and installs a cycle as one", async () => {
    const packages = {
      "": { name: "root", workspaces: ["packages/*"], devDependencies: needs("app", "@s/tool") },
      "node_modules/app": { link: true, resolved: "packages/app" },
      "packages/app": { name: "app", version: "1.0.0", dependencies: needs("util", "hen") },
      "packages/app/node_modules/util": { version: "3.0.0" },
      "node_modules/util": { version: "1.0.0", optionalDependencies: needs("absent") },
      "node_modules/hen": { version: "1.0.0", dependencies: needs("egg", "util") },
      "node_modules/egg": { version: "1.0.0", dependencies: needs("util"), peerDependencies: needs("hen") },
      "node_modules/@s/tool": { version: "1.0.0", dependencies: needs("inner") },
      "node_modules/@s/tool/node_modules/inner": { version: "1.0.0", dependencies: needs("util") },
      "node_modules/@s/tool/node_modules/util": { version: "2.0.0" },
    };
    const { mostDependedOn, ...rest } = await report(save("package-lock.json", JSON.stringify({ packages })));
    expect(rest).toEqual({
      packages: 9,
      layers: [
        ["util@1.0.0", "util@2.0.0", "util@3.0.0"],
        ["egg@1.0.0", "hen@1.0.0", "inner@1.0.0"],
        ["@s/tool@1.0.0", "app@1.0.0"],
        ["root"],
      ],
      cycles: [["egg@1.0.0", "hen@1.0.0"]],
    });
    expect(mostDependedOn.slice(0, 3)).toEqual([
      { name: "hen@1.0.0", dependents: 2 },
      { name: "util@1.0.0", dependents: 2 },
      { name: "@s/tool@1.0.0", dependents: 1 },
    ]);
  });

  it("puts every package of this project's own lockfile in one layer", async () => {
    const { layers } = await report("package-lock.json");
    const { packages } = JSON.parse(readFileSync("package-lock.json", "utf8"));
    expect(layers.flat()).toHaveLength(Object.keys(packages).length);
    expect(layers.at(-1)).toEqual([`millrace@${packages[""].version}`]);
  });

  it("says how to update an old lockfile", async () => {
    await expect(report(save("old.json", '{"lockfileVersion":1,"dependencies":{}}'))).rejects.toThrow(/npm 7 or later/);
  });
});
