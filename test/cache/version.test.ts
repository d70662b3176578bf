import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { launch } from "../cli/support.js";
import { buildCache, project } from "./support.js";
import { CHANGES, NON_CHANGES, PACKAGES, PARAMS_CHANGES, REFUSALS } from "./version-cases.js";

/** Runs each case twice, and prints what happened. `overrides.json` adds to the cases' cache options. */
const MAIN = `
import { readFileSync } from "node:fs";
import { flow, run } from "millrace";
import { MISS, openCache } from "${await buildCache()}";
async function attempt(name, fn, options, params) {
  const notices = [];
  const cache = await openCache("cache.db");
  try {
    const step = await cache.step({ name, address: name, fn, options, params, notify: (text) => notices.push(text) });
    const hit = step.get(step.keyOf("x")) !== MISS;
    if (!hit) step.set(step.keyOf("x"), await run(flow("f").step("input", () => "x").step(name, fn), params));
    return { hit, notices };
  } catch (error) {
    return { notices, error: error.message };
  } finally {
    cache.close();
  }
}
const outcomes = [];
for (const [index, extra] of JSON.parse(readFileSync("overrides.json", "utf8")).entries()) {
  const { default: fn, cache, params } = await import("./" + index + "/step.js");
  const options = { ...cache, ...extra, ...(extra.key && { key: (x) => x }) };
  outcomes.push([await attempt("s" + index, fn, options, params), await attempt("s" + index, fn, options, params)]);
}
console.log(JSON.stringify(outcomes));`;

interface Outcome {
  hit?: boolean;
  notices: string[];
  error?: string;
}

async function server() {
  const http = createServer((_, response) => response.setHeader("content-type", "application/json").end(`{"id":1}`));
  await once(http.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void http.close());
  return `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
}

async function trial(cases: Record<string, string | Record<string, string>>) {
  const names = Object.keys(cases);
  const files: Record<string, string> = { ...PACKAGES };
  for (const [index, given] of Object.values(cases).entries()) {
    for (const [name, text] of Object.entries(typeof given === "string" ? { "step.js": given } : given)) {
      files[`${index}/${name}`] = text;
    }
  }
  const folder = project({ ...files, "main.js": MAIN });
  const env = { SERVER: await server(), LOG: join(folder, "log") };
  return async (edition: "$1" | "$2", override = (_name: string) => ({})) => {
    for (const [name, text] of Object.entries(files)) {
      writeFileSync(join(folder, name), text.replace(/«([^|]*)\|([^»]*)»/g, edition));
    }
    writeFileSync(join(folder, "overrides.json"), JSON.stringify(names.map(override)));
    const { stdout, stderr } = await launch(folder, process.execPath, ["main.js"], env).ended;
    expect(stderr).toBe("");
    const outcomes: [Outcome, Outcome][] = JSON.parse(stdout);
    return Object.fromEntries(names.map((name, index) => [name, outcomes[index]]));
  };
}

const HIT = { hit: true, notices: [] };
const filesOf = (changes: typeof CHANGES) =>
  Object.fromEntries(Object.entries(changes).map(([name, [, files]]) => [name, files]));

function expectAll(outcomes: Record<string, Outcome[]>, expected: (name: string) => unknown) {
  for (const [name, pair] of Object.entries(outcomes)) expect.soft(pair, name).toEqual(expected(name));
}

test("an edit to what a step depends on misses, is named, and can be overridden as the notice says", async () => {
  const run = await trial(filesOf(CHANGES));
  expectAll(await run("$1"), () => [{ hit: false, notices: [] }, HIT]);
  const edited = await run("$2");
  expectAll(edited, (name) => [
    { hit: false, notices: [expect.stringContaining(`${CHANGES[name][0]} changed. To keep using them, write`)] },
    HIT,
  ]);
  const advised = (name: string) => ({ version: /version: "(.+)"/.exec(edited[name][0].notices[0])?.[1] });
  expectAll(await run("$2", advised), () => [HIT, HIT]);
});

test("the members of params() that a step reads always count", async () => {
  const run = await trial(filesOf(PARAMS_CHANGES));
  await run("$1");
  const notice = expect.stringMatching(/because params\(\)\.model changed$/);
  expectAll(await run("$2"), () => [{ hit: false, notices: [notice] }, HIT]);
  expectAll(await run("$1"), () => [HIT, HIT]);
});

test("no other edit misses", async () => {
  const run = await trial(NON_CHANGES);
  expectAll(await run("$1"), () => [{ hit: false, notices: [] }, HIT]);
  expectAll(await run("$2"), () => [HIT, HIT]);
});

test("a step whose version cannot be known is refused with the reason, until it has a version or a key", async () => {
  const run = await trial(REFUSALS);
  const refused = (reason: string) => ({ notices: [], error: expect.stringContaining(`since it ${reason}`) });
  expectAll(await run("$1"), (reason) => [refused(reason), refused(reason)]);
  expectAll(await run("$1", () => ({ version: "1" })), () => [{ hit: false, notices: [] }, HIT]);
  expectAll(await run("$1", () => ({ key: true })), () => [expect.objectContaining({ hit: false }), HIT]);
});

test("a file counts if a step that uses a package names it, in its code, its data or its input", async () => {
  const folder = project({
    "node_modules/reader/index.js": `exports.read = (path) => require("node:fs").readFileSync(path, "utf8");`,
    "main.js": `import { flow, run } from "millrace"; import { read } from "reader";
      const NAMED = new URL("b.txt", import.meta.url);
      const join = ({ path }, { log }) => (log("called"), read("a.txt") + read(NAMED) + read(path));
      const observer = { onLog: ({ message }) => message === "called" && console.log(message) };
      console.log(await run(flow("f").step("join", join, { cache: true }), { path: "c.txt" }, { observer }));`,
    "a.txt": "a",
    "b.txt": "b",
    "c.txt": "c",
  });
  const after = async (name: string, text: string) => {
    writeFileSync(join(folder, name), text);
    return (await launch(folder, process.execPath, ["main.js"]).ended).stdout;
  };
  expect(await after("a.txt", "a")).toBe("called\nabc\n");
  expect(await after("a.txt", "a")).toBe("abc\n");
  expect(await after("a.txt", "A")).toBe("called\nAbc\n");
  expect(await after("b.txt", "B")).toBe("called\nABc\n");
  expect(await after("c.txt", "C")).toBe("called\nABC\n");
});

test("a file that every input names is read once, and again when it changes", async () => {
  const folder = project({
    "node_modules/reader/index.js": `exports.read = (path) => require("node:fs").readFileSync(path, { encoding: "utf8" });`,
    "main.js": `import fs from "node:fs"; import { syncBuiltinESMExports } from "node:module";
      import { flow, run } from "millrace"; import { read } from "reader";
      const { readFileSync } = fs;
      let hashed = 0;
      fs.readFileSync = (...args) => ((hashed += Number(args.join() === "model.txt")), readFileSync(...args));
      syncBuiltinESMExports();
      const job = flow("f").mapJoin((all) => all, (f) => f.step("read", ({ path }) => read(path), { cache: true }));
      const inputs = [1, 2, 3].map((n) => ({ n, path: "model.txt" }));
      fs.utimesSync("model.txt", 1, 1);
      await new Promise((resolve) => setTimeout(resolve, 2100));
      console.log((await run(job, inputs)).join(""), hashed);
      fs.writeFileSync("model.txt", "b");
      fs.utimesSync("model.txt", 1, 1);
      console.log((await run(job, inputs)).join(""));`,
    "model.txt": "a",
  });
  expect((await launch(folder, process.execPath, ["main.js"]).ended).stdout).toBe("aaa 1\nbbb\n");
});
