import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { millrace, scratch } from "./support.js";

const PROJECT = resolve(import.meta.dirname, "../..");

async function weigh(...args: string[]) {
  const { code, stdout, stderr } = await millrace(PROJECT, "run", "examples/dependency-weight.ts", "-q", ...args);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return JSON.parse(stdout);
}

test("its totals for installed packages agree with find and sha256sum, on threads and in place", async () => {
  const root = join(PROJECT, "node_modules/@typescript-eslint");
  const find = (...action: string[]) =>
    execFileSync("find", [`${root}/`, "-type", "f", ...action], { encoding: "utf8" })
      .trimEnd()
      .split("\n");
  const sizeOf = new Map(find("-printf", "%s %p\n").map((line) => [line.replace(/^\d+ /, ""), parseInt(line)]));
  const hashed = find("-exec", "sha256sum", "{}", "+");
  const distinct = new Map(hashed.map((line) => [line.slice(0, 64), sizeOf.get(line.slice(66))!]));
  const sum = (sizes: Map<string, number>) => [...sizes.values()].reduce((total, size) => total + size, 0);

  const report = await weigh(`root=${root}`);
  expect(report.duplicateFiles).toBeGreaterThan(0);
  expect(report).toMatchObject({
    files: sizeOf.size,
    bytes: sum(sizeOf),
    duplicateFiles: sizeOf.size - distinct.size,
    bytesLostToDuplicates: sum(sizeOf) - sum(distinct),
  });
  expect(await weigh(`root=${root}`, "--threads", "0")).toEqual(report);
});

test("a file counts for its innermost package, and links count for nothing", async () => {
  const root = scratch({
    "a/index.js": "12345",
    "a/lib/@inner/deep.js": "1",
    "a/node_modules/@scope/b/index.js": "1234567890",
    "@scope/b/index.js": "1234567890",
    "c/index.js": "123",
  });
  symlinkSync(root, join(root, "a/loop"));
  expect(await weigh(`root=${root}/`, "top=2")).toMatchObject({
    files: 5,
    bytesLostToDuplicates: 10,
    heaviest: [
      { name: "@scope/b", files: 2, bytes: 20 },
      { name: "a", files: 2, bytes: 6 },
    ],
  });
});
