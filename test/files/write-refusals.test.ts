import { readdirSync, readFileSync } from "node:fs";
import { flow, groupBy, run } from "millrace";
import { writeCsv } from "millrace/files";
import { describe, expect, it } from "vitest";
import { useFolder } from "./support.js";

const file = useFolder();
const text = (name) => readFileSync(file(name), "utf8");
const pass = flow<any>("row").step("pass", (row) => row);

describe.each([false, true])("a row that its writer refuses (journal: %s)", (durable) => {
  const rows = [{ a: "\ud83d" }, { a: 1 }, { b: 2 }, { a: 3 }];

  it.each([
    ["a file", () => writeCsv(file("out.csv"))],
    ["a group's file", () => groupBy(Boolean, () => writeCsv(file("out.csv")))],
  ])("of %s fails alone", async (_, into: any) => {
    const job = flow("job").mapJoin(() => rows, pass, { into: into(), onError: writeCsv(file("rejects.csv")) });
    const { failures } = await run(job, undefined, { journal: durable ? file("run.db") : undefined });
    expect(failures.rows).toBe(2);
    expect(text("out.csv")).toBe("a\n1\n3\n");
    expect(text("rejects.csv")).toMatch(/half of a character[^]*no column 'b'/);
  });
});

it("resumes after a late column once it is listed, and leaves one file", async () => {
  const rows = Array.from({ length: 12_000 }, (_, a) => ({
    a,
    text: "x".repeat(50),
    ...(a === 11_000 && { late: 1 }),
  }));
  function job(name: string, options: object, journal?: string) {
    return run(
      flow("job").mapJoin(() => rows, pass, { into: writeCsv(file(name), options) }),
      undefined,
      { journal },
    );
  }
  const mended = { columns: ["a", "late", "text"], delimiter: ";" };
  await job("unbroken.csv", mended);
  await expect(job("out.csv", {}, file("run.db"))).rejects.toThrow(/^job\S*: .*List every column in `columns`$/);
  await job("out.csv", mended, file("run.db"));
  expect(text("out.csv") === text("unbroken.csv")).toBe(true);
  expect(readdirSync(file(".")).filter((name) => name.endsWith(".partial"))).toEqual([]);
});
