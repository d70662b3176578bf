import { readdirSync, readFileSync } from "node:fs";
import { flow, run } from "millrace";
import { readCsv, writeCsv, writeJsonl } from "millrace/files";
import { expect, it } from "vitest";
import { useFolder } from "./support.js";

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
