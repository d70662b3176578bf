import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { describe, expect, it } from "vitest";
import { upTo } from "./support.js";

function node(flags: string[], fixture: string, ...args: string[]) {
  const script = fileURLToPath(new URL(`./fixtures/${fixture}.js`, import.meta.url));
  return promisify(execFile)(process.execPath, [...flags, script, ...args], { timeout: 50_000 });
}

describe("a process", () => {
  it.each([
    ["mapJoin", 10_000_000],
    ["asyncMapJoin", 3_000_000],
    ["dispatch", 2_000_000],
    ["stream", 2_000_000],
  ])("with a 64 MB heap takes %s through %i items", async (job, items) => {
    expect(await node(["--max-old-space-size=64"], "ten-million", job)).toEqual({ stdout: `${items}\n`, stderr: "" });
  });

  it.each([
    ["with steps fused", []],
    ["where code generation is forbidden", ["--disallow-code-generation-from-strings"]],
  ])("gives each item its right outcome %s", async (_, flags) => {
    const results = [];
    const failures = [];
    for (const n of upTo(3000).filter((n) => n % 7 !== 0)) {
      if (n % 11 === 0) failures.push([n, "all/item/throw", 1]);
      else if (n > 1000 && n % 13 === 0) continue;
      else if (n > 1000 && n % 17 === 0) failures.push([n, "all/item/reject", 1]);
      else results.push(n % 19 === 0 ? null : { n, half: n / 2, context: 3001 });
    }
    expect(JSON.parse((await node(flags, "hot-steps")).stdout)).toEqual({ results, failures });
  });

  it("exits by itself however its runs have ended", async () => {
    expect(await node([], "left-alone")).toEqual({ stdout: "ended\n", stderr: "" });
  });
});
