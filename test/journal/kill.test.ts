import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { run } from "millrace";
import { expect, it } from "vitest";
import orders, { ordersCsv } from "./fixtures/orders.js";
import { crashesOf, fixture, outputsIn, restore, workspace } from "./support.js";

// For a longer search: KILLS=1000 KILL_SEED=7 vitest run test/journal/kill --testTimeout 0
const { KILLS = 12, KILL_SEED = 1 } = process.env;
const OUTPUTS = ["orders.csv", "orders.jsonl.gz", "rejects.jsonl", "skipped.csv"];

interface Moment {
  event: string;
  count: number;
  delayMs?: number;
}

async function setUp(rows: number) {
  const { folder, journal } = workspace();
  const { file } = workspace();
  const input = { from: file("in.csv"), dir: folder };
  writeFileSync(input.from, ordersCsv(rows));
  const result = await run(orders, input, { threads: 0 });
  const outputs = outputsIn(folder);
  expect([...outputs.keys()]).toEqual(OUTPUTS);
  restore(folder, new Map());
  const expectOutputs = () => {
    const found = outputsIn(folder);
    expect([...found.keys()]).toEqual(OUTPUTS);
    expect(OUTPUTS.filter((name) => !found.get(name)!.equals(outputs.get(name)!))).toEqual([]);
  };
  return { folder, journal, input, log: file("calls.log"), result, outputs, expectOutputs };
}

/** Gives what the process printed, or `undefined` if it was killed. */
async function runVictim(job: object, moment?: Moment) {
  const args = [fixture("victim.js"), JSON.stringify({ ...job, moment })];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "pipe", "pipe"] });
  child.stdio[3]!.once("data", () => setTimeout(() => child.kill("SIGKILL"), moment!.delayMs));
  const [out, errors, [code, signal]] = await Promise.all([
    text(child.stdout!),
    text(child.stderr!),
    once(child, "close"),
  ]);
  // The kill before may have come after the run's last commit.
  expect(errors).toMatch(/^(.* holds a finished run, .*\n)?$/);
  if (signal === "SIGKILL") return undefined;
  expect(code).toBe(0);
  return out;
}

/** A step starts only once the one before it is committed, so no flow may ever go back a stage. */
function expectNoCommittedStepTwice(log: string) {
  const stages = new Map<string, number>();
  const ids = new Map<string, string>();
  const faults = [];
  // A kill can cut a line short.
  for (const line of readFileSync(log, "utf8")
    .split("\n")
    .filter((line) => line.endsWith('"]'))) {
    const [subject, stage, id] = JSON.parse(line);
    if (stage < (stages.get(subject) ?? 0)) faults.push(`${subject} went back to stage ${stage}`);
    if ((ids.get(`${subject} ${stage}`) ?? id) !== id) faults.push(`${subject} changed its id at stage ${stage}`);
    stages.set(subject, stage);
    ids.set(`${subject} ${stage}`, id);
  }
  expect(faults).toEqual([]);
  expect(new Set(ids.values()).size).toBe(ids.size);
  return stages;
}

/** Kills one run at each of the moments, and lets it finish. Returns how many kills came before it had. */
async function survive(job: Awaited<ReturnType<typeof setUp>>, moments: Moment[], threads: number) {
  const { folder, journal, input, log, result, outputs, expectOutputs } = job;
  restore(folder, new Map());
  writeFileSync(log, "");
  let kills = 0;
  let printed;
  while ((printed = await runVictim({ input, journal, log, threads }, moments[kills])) === undefined) {
    kills++;
    for (const [name, bytes] of outputsIn(folder)) {
      if (!name.endsWith(".partial")) expect(bytes.equals(outputs.get(name)!), `${name} is whole`).toBe(true);
    }
  }
  expect(JSON.parse(printed)).toEqual(result);
  expectOutputs();
  expect(readdirSync(folder).filter((name) => name.startsWith("run.db"))).toEqual(["run.db"]);
  const subjects = [...expectNoCommittedStepTwice(log).keys()];
  expect(subjects.filter((subject) => subject.startsWith("audit"))).toHaveLength((result as any).orders.results[0]);
  return kills;
}

it("gives the result and the files of an unbroken run after SIGKILLs at random moments", async () => {
  const job = await setUp(900);
  const moment = (event: string, most: number, delayMs: number) =>
    fc.noBias(
      fc.record({ event: fc.constant(event), count: fc.integer({ min: 1, max: most }), delayMs: fc.nat(delayMs) }),
    );
  const early = fc.oneof({ weight: 4, arbitrary: moment("call", 1200, 10) }, moment("start", 1, 80));
  const late = fc.oneof(moment("finish", 3, 8), moment("before rename", 3, 0), moment("after rename", 3, 0));
  const rounds = fc.tuple(
    fc.array(early, { maxLength: 6 }),
    fc.array(late, { maxLength: 2 }),
    fc.constantFrom(0, 0, 2),
  );
  let kills = 0;
  for (const [first, last, threads] of fc.sample(rounds, { seed: Number(KILL_SEED), numRuns: Number(KILLS) })) {
    if (kills < Number(KILLS)) kills += await survive(job, [...first, ...last], threads);
  }
  expect(kills).toBeGreaterThanOrEqual(Number(KILLS));
  if (process.env.KILLS) console.log(`survived ${kills} kills`);
});

it.each(["before rename", "after rename"])("survives a SIGKILL just %s, for each of its files", async (event) => {
  // After a rename the next process has one fewer to make; before one it has the same, and must get further.
  const counts = event === "after rename" ? [1, 1, 1] : [1, 2, 2];
  expect(
    await survive(
      await setUp(100),
      counts.map((count) => ({ event, count })),
      0,
    ),
  ).toBeGreaterThanOrEqual(2);
});

it("gives the same files after a crash at every commit", async () => {
  const { folder, journal, input, result, expectOutputs } = await setUp(30);
  const job = () => run(orders, input, { journal, threads: 0 });
  const { settled, crashes } = await crashesOf(folder, job);
  expect(settled).toEqual({ status: "fulfilled", value: result });
  for (const { files } of crashes) {
    restore(folder, files);
    expect(await job()).toEqual(result);
    expectOutputs();
  }
});
