import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, utimesSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { flow, run } from "millrace";
import { glob, readCsv, writeCsv, writeJsonl } from "millrace/files";
import { expect, it } from "vitest";
import { collect, openCollector, useFolder } from "./support.js";

const file = useFolder();
const rows = Array.from({ length: 4000 }, (_, n) => (n % 500 === 3 ? "short" : `${n},"é\n${Math.sin(n)}"`));

/** A job that is cancelled when it first reaches any of the rows in `stops`. */
function job(out: string, journal?: string, stops = new Set<number>()) {
  const controller = new AbortController();
  const step = flow<any>("row").step("mark", (row) => {
    if (stops.delete(Number(row.n))) controller.abort();
    return { ...row, marked: true };
  });
  const copy = flow("copy").mapJoin(() => readCsv(file("in.csv")), step, {
    into: writeCsv(file(`${out}.csv.gz`)),
    onError: writeJsonl(file(`${out}.jsonl`)),
  });
  return run(copy, undefined, { journal, signal: controller.signal });
}

it("writes the same files after interruptions as an unbroken run does", async () => {
  file("in.csv", ["n,text", ...rows].join("\n"));
  await job("unbroken");
  const stops = new Set([10, 1500, 3900]);
  for (let left = stops.size; left > 0; left--) {
    await expect(job("resumed", file("run.db"), stops)).rejects.toMatchObject({ code: "CANCELLED" });
  }
  expect(await job("resumed", file("run.db"))).toMatchObject({ results: { rows: 3992 }, failures: { rows: 8 } });
  expect(readFileSync(file("resumed.csv.gz")).equals(readFileSync(file("unbroken.csv.gz")))).toBe(true);
  expect(readFileSync(file("resumed.jsonl"), "utf8")).toBe(readFileSync(file("unbroken.jsonl"), "utf8"));
  expect(readdirSync(file(".")).filter((name) => name.endsWith(".partial"))).toEqual([]);
});

it("does not resume on an input file that has changed", async () => {
  file("in.csv", ["n,text", ...rows].join("\n"));
  await expect(job("out", file("run.db"), new Set([1500]))).rejects.toMatchObject({ code: "CANCELLED" });
  file("in.csv", ["n,text", ...rows.slice(1)].join("\n"));
  await expect(job("out", file("run.db"))).rejects.toMatchObject({ code: "SOURCE_CHANGED" });
});

const inNode = (script: string, ...args: string[]) =>
  spawnSync(process.execPath, ["--input-type=module", "-e", script, ...args], { encoding: "utf8" });

it.each([
  ["in", "0", "2"],
  ["done", "1", "1"],
])("resumes after a kill that follows the move of a handled file to %s", (folder, killAt, size) => {
  for (const name of ["in", "done"]) mkdirSync(file(name));
  for (const n of [0, 1, 2]) file(`in/${n}.csv`, `file,last\n${size === "2" ? `${n},no\n` : ""}${n},yes\n`);
  const script = `import fs from "node:fs"; import { flow, run } from "millrace"; import { glob, readCsv } from "millrace/files";
    const [dir, folder, killAt] = process.argv.slice(1);
    function handle({ file, last }) {
      const path = dir + "/in/" + file + ".csv";
      if (last === "yes" && fs.existsSync(path)) fs.renameSync(path, dir + "/" + folder + "/" + file + ".done");
      if (last === "yes" && file === killAt) process.kill(process.pid, "SIGKILL");
      return file;
    }
    const rows = () => readCsv(glob(dir + "/in/*.csv"));
    const job = flow("inbox").mapJoin(rows, (f) => f.step("handle", handle), { concurrency: 1 });
    console.log((await run(job, undefined, { journal: dir + "/run.db" })).join(""));`;
  expect(inNode(script, file("."), folder, killAt).signal).toBe("SIGKILL");
  expect(inNode(script, file("."), folder).stdout).toBe(size === "2" ? "001122\n" : "012\n");
});

it("resumes without a file that it had read to its end", async () => {
  for (const n of [0, 1, 2]) file(`${n}.csv`, `file\nrow ${n}\n`);
  let broken = true;
  const handle = (row) => (broken && row.file === "row 1" ? Promise.reject(new Error("down")) : row.file);
  const files = () => readCsv(glob("*.csv", { cwd: file(".") })).map((row) => row);
  const inbox = flow("inbox").mapJoin(files, (f) => f.step("handle", handle), { concurrency: 1 });
  await expect(run(inbox, undefined, { journal: file("run.db") })).rejects.toThrow("down");
  for (const n of [0, 1]) rmSync(file(`${n}.csv`));
  broken = false;
  expect(await run(inbox, undefined, { journal: file("run.db") })).toEqual(["row 0", "row 1", "row 2"]);
});

it("clears the partial file of a killed writer, but not one that may be in use", async () => {
  const script = `import { writeCsv } from "millrace/files";
    for (const durable of [false, true]) {
      await writeCsv(process.argv[1] + (durable ? "/kept.csv" : "/out.csv")).open({ id: "join", durable });
    }
    process.kill(process.pid, "SIGKILL");`;
  inNode(script, file("."));
  const [journalled, killed] = readdirSync(file(".")).sort();
  const live = killed.replace(/-\d+-/, `-${process.ppid}-`);
  const [elsewhere, old] = ["1", "2"].map((pid) => `.out.csv.00000000-${pid}-00000000.partial`);
  for (const name of [live, elsewhere, old]) file(name, "");
  utimesSync(file(old), 0, 0);
  for (const name of ["out.csv", "kept.csv"]) await collect(writeCsv(file(name)), [{ n: 1 }]);
  const left = [killed, old, journalled, live, elsewhere].filter((name) => existsSync(file(name)));
  expect(left).toEqual([journalled, live, elsewhere]);
});

it("leaves the partial file of a target whose name begins alike, even if the disk's clock is behind", async () => {
  const [first, second] = ["1", "2"].map((n) => file(`${"long".repeat(15)}${n}.csv`));
  const collection = await openCollector(writeCsv(first));
  utimesSync(file(readdirSync(file("."))[0]), 0, 0);
  // A folder's listing is reused for a while.
  await sleep(500);
  await collect(writeCsv(second), [{ n: 2 }]);
  await collection.add({ n: 1 });
  await collection.finish();
  expect(readFileSync(first, "utf8")).toBe("n\n1\n");
});
