import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { run } from "millrace";
import { describe, expect, it } from "vitest";
import example from "../../examples/classify-tickets.js";
import { millrace, scratch, startMillrace } from "../cli/support.js";
import { upTo } from "../journal/support.js";
import { labelOf, startChatServer } from "./chat-server.js";

const root = resolve(import.meta.dirname, "../..");
const FLOW = "classify-tickets.ts";
const TEXTS = upTo(100).map((n) => `my parcel is late ${n}`);
const rowsOf = (texts: string[]) => texts.map((text, id) => `${id},${text},${labelOf(text)}`);

/** A copy of the example in a project of its own, with a server and a file of tickets. */
async function project() {
  const sources = [FLOW, "chat.ts"].map((name) => [name, readFileSync(join(root, "examples", name), "utf8")]);
  const folder = scratch(Object.fromEntries(sources));
  const file = (name: string) => join(folder, name);
  mkdirSync(file("node_modules"));
  symlinkSync(join(root, "node_modules/zod"), file("node_modules/zod"));
  const chat = await startChatServer();
  const args = ["run", FLOW, "from=in.csv", "to=out.csv", "rejects=rejects.csv", `api=${chat.api}`];
  const setTickets = (texts: string[]) =>
    writeFileSync(file("in.csv"), ["id,text", ...texts.map((text, id) => `${id},${text}`)].join("\n"));
  setTickets(TEXTS);
  return {
    chat,
    file,
    setTickets,
    rows: (name = "out.csv") => readFileSync(file(name), "utf8").split(/\r?\n/).slice(1, -1),
    edit: (from: string, to: string, name = FLOW) => {
      const text = readFileSync(file(name), "utf8");
      expect(text).toContain(from);
      writeFileSync(file(name), text.replace(from, to));
    },
    start: (...flags: string[]) => startMillrace(folder, ...args, ...flags),
    run: async (...flags: string[]) => {
      chat.asked = [];
      return { ...(await millrace(folder, ...args, ...flags)), asked: chat.asked.toSorted() };
    },
  };
}

describe("the cache", () => {
  it("pays only for new rows, whatever else is edited", async () => {
    const { run, rows, edit, setTickets } = await project();
    const nightly = () => run("--journal", "run.db", "--again");
    expect(await nightly()).toMatchObject({ code: 0, asked: TEXTS.toSorted() });
    expect(await nightly()).toMatchObject({ code: 0, asked: [] });
    expect(rows()).toEqual(rowsOf(TEXTS));

    const next = TEXTS.with(7, "a new ticket 1").with(70, "a new ticket 2");
    setTickets(next);
    expect(await nightly()).toMatchObject({ code: 0, asked: [next[7], next[70]] });

    edit("// Failures are not cached", "// Errors are never kept");
    edit("label: answer.label", "label: `${answer.label}!`");
    edit("export function chat", "export const unused = () => 1;\nexport function chat", "chat.ts");
    edit("total: 5_000_000", "total: 6_000_000");
    edit("attempts: 4", "attempts: 5");
    expect(await run()).toMatchObject({ code: 0, asked: [] });
    expect(rows()).toEqual(rowsOf(next).map((row) => `${row}!`));
  });

  it("pays again after an edit that the step reaches, and says which, and how to keep the old results", async () => {
    const { run, edit } = await project();
    await run();
    const edits = [
      ["Label this", "Sort this", FLOW, /because PROMPT changed/],
      ["content.trim()", "content.trim().toLowerCase()", "chat.ts", /because the code of ask changed/],
      ["small-model", "large-model", FLOW, /because model changed/],
    ] as const;
    let stderr = "";
    for (const [from, to, name, notice] of edits) {
      edit(from, to, name);
      const outcome = await run();
      expect(outcome).toMatchObject({ code: 0, asked: TEXTS.toSorted(), stderr: expect.stringMatching(notice) });
      ({ stderr } = outcome);
    }
    edit("cache: true", /cache: \{ version: "\w+" \}/.exec(stderr)![0]);
    expect(await run()).toMatchObject({ code: 0, asked: [] });
    expect((await run("--no-cache")).asked).toHaveLength(100);
  });

  it("works from the library, through quotas, lost connections and bad answers, which it does not keep", async () => {
    const { chat, file, rows } = await project();
    const input = { from: file("in.csv"), to: file("out.csv"), rejects: file("rejects.csv"), api: chat.api };
    const job = () => run(example, input, { cache: file("cache.db") });
    const faults = { 20: "quota", 40: "hang up", 60: "nonsense" } as const;
    chat.faultOf = (text, request) => (text === TEXTS[13] ? "nonsense" : faults[request]);
    await job();
    expect(rows()).toEqual(rowsOf(TEXTS).toSpliced(13, 1));
    expect(rows("rejects.csv")).toEqual([expect.stringContaining("is not a label")]);

    Object.assign(chat, { asked: [], faultOf: () => undefined });
    await job();
    expect(chat.asked).toEqual([TEXTS[13]]);
    expect(rows()).toEqual(rowsOf(TEXTS));
  });

  it("loses only the calls in flight to a kill, with no journal", async () => {
    const { chat, run, start, rows } = await project();
    const { child, ended } = start();
    chat.faultOf = (_, request) => void (request === 70 && child.kill("SIGKILL"));
    await ended;
    chat.faultOf = () => undefined;
    expect((await run()).asked.length).toBeLessThanOrEqual(30 + 2 * 16);
    expect(rows()).toEqual(rowsOf(TEXTS));
  });
});

describe("an outage", () => {
  it("with no breaker is mended by --retry-failed, which calls only the failed rows", async () => {
    const { chat, run, rows, edit } = await project();
    const failing = TEXTS.slice(40, 55);
    edit("breaker: { failures: 5, probeMs: 5000 },", "");
    edit("attempts: 4", "attempts: 2, delayMs: 0");
    chat.faultOf = (text) => (failing.includes(text) ? "outage" : undefined);
    await run("--journal", "run.db", "--no-cache");
    expect([rows().length, rows("rejects.csv").length]).toEqual([85, 15]);

    chat.faultOf = () => undefined;
    expect(await run("--journal", "run.db", "--no-cache", "--retry-failed")).toMatchObject({ code: 0, asked: failing });
    expect(rows().sort()).toEqual(rowsOf(TEXTS).sort());
    expect(rows("rejects.csv")).toEqual([]);
  });

  it("with no breaker is stopped by maxFailures, and its advice works", async () => {
    const { chat, run, rows, edit, file } = await project();
    edit("breaker: { failures: 5, probeMs: 5000 },", "");
    edit("attempts: 4", "attempts: 1");
    chat.faultOf = (_, request) => (request > 30 ? "outage" : undefined);
    const stopped = await run("--journal", "run.db");
    expect(stopped).toMatchObject({ code: 1, stderr: expect.stringContaining("resume with --retry-failed") });
    expect(existsSync(file("out.csv"))).toBe(false);

    chat.faultOf = () => undefined;
    expect((await run("--journal", "run.db", "--retry-failed")).code).toBe(0);
    expect(rows().sort()).toEqual(rowsOf(TEXTS).sort());
    expect(rows("rejects.csv")).toEqual([]);
  });

  it("with a breaker rejects no row", async () => {
    const { chat, run, rows, edit } = await project();
    edit("probeMs: 5000", "probeMs: 5");
    chat.faultOf = (_, request) => (request > 30 && request <= 110 ? "outage" : undefined);
    const { code, stderr, asked } = await run("--journal", "run.db");
    expect(stderr).toMatch(/breaker has opened[^]*breaker has closed/);
    expect([code, asked.length]).toEqual([0, 180]);
    expect(rows()).toEqual(rowsOf(TEXTS));
  });

  it("that outlasts maxOpenMs stops the run, which resumes", async () => {
    const { chat, run, rows, edit } = await project();
    edit("probeMs: 5000", "probeMs: 20, maxOpenMs: 50");
    chat.faultOf = (_, request) => (request > 30 ? "outage" : undefined);
    expect(await run("--journal", "run.db")).toMatchObject({ code: 1, stderr: expect.stringContaining("Resume when") });
    chat.faultOf = () => undefined;
    expect((await run("--journal", "run.db")).code).toBe(0);
    expect(rows()).toEqual(rowsOf(TEXTS));
  });
});

it("stops at its budget, unexceeded across resumes, and goes on when that is raised", async () => {
  const { chat, run, rows, edit } = await project();
  edit("total: 5_000_000", "total: 1500");
  const stopped = await run("--journal", "run.db");
  expect(stopped).toMatchObject({ code: 1, stderr: expect.stringContaining(`${chat.billed} of the limiter's total`) });
  expect(chat.billed).toBeLessThanOrEqual(1500);
  // No more is left than one call reserves.
  expect(chat.billed).toBeGreaterThan(1350);
  expect(await run("--journal", "run.db")).toMatchObject({ code: 1, asked: [] });

  edit("total: 1500", "total: 3500");
  const resumed = await run("--journal", "run.db");
  expect([...stopped.asked, ...resumed.asked].sort()).toEqual(TEXTS.toSorted());
  expect(rows()).toEqual(rowsOf(TEXTS));
});
