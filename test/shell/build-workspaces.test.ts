import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "millrace";
import { expect, it } from "vitest";
import workspaces from "../../examples/build-workspaces.js";
import { temporaryFolder } from "../web/support.js";

/** Each package is its build script, if any, and then what it depends on. */
function monorepo(packages: Record<string, [string | undefined, ...string[]]>, patterns = ["packages/*"]) {
  const root = temporaryFolder();
  writeFileSync(join(root, "package.json"), `\ufeff${JSON.stringify({ workspaces: patterns })}`);
  writeFileSync(join(root, ".npmrc"), "update-notifier=false");
  for (const [name, [script, ...needs]] of Object.entries(packages)) {
    const dir = join(root, "packages", name);
    const scripts = { build: script && `${script} && echo ${name} >>../../log` };
    const devDependencies = Object.fromEntries([...needs, "outside"].map((need) => [need, "*"]));
    mkdirSync(dir, { recursive: true });
    writeFileSync(join(dir, "package.json"), JSON.stringify({ name, scripts, devDependencies }));
  }
  return { root, log: () => readFileSync(join(root, "log"), "utf8").trim().split("\n") };
}

it("builds in dependency order, also through a package without the script", async () => {
  const { root, log } = monorepo(
    { app: ["true", "types"], types: [undefined, "core"], core: ["true"], old: ["false"] },
    ["./packages/*/", "!packages/old"],
  );
  const report = await run(workspaces, { root }, { observer: { onLog() {} } });
  expect(log()).toEqual(["core", "app"]);
  expect(report).toMatchObject({ built: ["app", "core"], criticalPath: ["core", "app"] });
});

it("keeps going past a failure, tells what it skipped, and exits with 1", () => {
  const { root, log } = monorepo({
    app: ["true", "ui"],
    ui: ["true", "core"],
    core: ["echo type error >&2; exit 2"],
    docs: ["true", "theme"],
    theme: ["true"],
  });
  const args = ["dist/cli.js", "run", "examples/build-workspaces.ts", `root=${root}`, "concurrency=1"];
  const { status, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
  expect(log()).toEqual(["theme", "docs"]);
  expect(stderr).toMatch(
    /failed: core: npm exited with code 2:\s+type error\s+skipped: app, ui\s+critical path: theme → docs/,
  );
  expect(status).toBe(1);
});

it("names a cycle, a missing script and a bad manifest before it builds anything", async () => {
  const { root } = monorepo({ a: ["true", "b"], b: ["true", "a"] });
  await expect(run(workspaces, { root })).rejects.toThrow(/cycle.*a.*b/i);
  await expect(run(workspaces, { root, script: "biuld" })).rejects.toThrow('no workspace has a "biuld" script');
  writeFileSync(join(root, "packages/b/package.json"), "{");
  await expect(run(workspaces, { root })).rejects.toThrow("packages/b/package.json");
});
