/** Each error that a resume can meet says what to do. These tests do it. */
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { flow, limiter, run, start, toArray, type RunOptions } from "millrace";
import { readCsv, writeCsv, type ReadCsvOptions, type WriteCsvOptions } from "millrace/files";
import { describe, expect, it } from "vitest";
import { failureOf } from "../conformance/trial.js";
import { CLI, quiet, upTo, workspace } from "./support.js";

const ROWS = 600;
/** Enough bytes for the writer to have made a checkpoint. */
const rowOf = (n: number) => `${n},${"x".repeat(1000)}\n`;
const TEXT = `n,text\n${upTo(ROWS).map(rowOf).join("")}`;

interface Variant extends RunOptions {
  readonly failsAt?: number;
  readonly input?: unknown;
  readonly output?: string;
  readonly reader?: ReadCsvOptions;
  readonly writer?: WriteCsvOptions;
  readonly edit?: (child: any) => any;
  /** Puts the job inside something that handles failures. */
  readonly wrap?: (job: any) => any;
}

/** A job that copies a file. */
function copying(text: string | Buffer = TEXT) {
  const { folder, journal, file } = workspace();
  writeFileSync(file("in.csv"), text);
  function go({ failsAt, input, output = "out.csv", reader, writer, edit, wrap, ...options }: Variant = {}) {
    const check = flow<any>("row").step("check", (row) => {
      if (Number(row.n) === failsAt) throw new Error("broken");
      return row;
    });
    const into = writeCsv(file(output), writer);
    const job = flow("copy").mapJoin(() => readCsv(file("in.csv"), reader), edit?.(check) ?? check, { into });
    return run<any, any>(wrap?.(job) ?? job, input, { journal, observer: quiet, ...options });
  }
  return {
    go,
    file,
    journal,
    partial: () => file(readdirSync(folder).find((name) => name.endsWith(".partial"))!),
    interrupt: (variant?: Variant) => expect(go({ failsAt: 550, ...variant })).rejects.toThrow("broken"),
    expectRefusal: async (code: string, advice: RegExp, variant?: Variant) => {
      const error = await failureOf(go(variant));
      expect([error.code, (error.cause as any)?.code]).toContain(code);
      expect(error.message).toMatch(advice);
    },
    expectCopy: async (variant: Variant = {}, expected = TEXT) => {
      await go(variant);
      expect(readFileSync(file(variant.output ?? "out.csv"), "utf8") === expected).toBe(true);
      expect(readdirSync(folder).filter((name) => name.endsWith(".partial"))).toEqual([]);
    },
  };
}

const CHANGED = TEXT.replace("\n300,x", "\n300,y");

describe("an unfinished run", () => {
  it.each(["restored", "started afresh"])("whose input file has changed can be %s", async (remedy) => {
    const { interrupt, file, expectRefusal, expectCopy } = copying();
    await interrupt();
    writeFileSync(file("in.csv"), CHANGED);
    await expectRefusal("SOURCE_CHANGED", /Restore it, or start afresh with --fresh/);
    if (remedy !== "restored") return expectCopy({ fresh: true }, CHANGED);
    writeFileSync(file("in.csv"), TEXT);
    await expectCopy();
  });

  it("whose input file is gone goes on once it is back", async () => {
    const { interrupt, file, expectRefusal, expectCopy } = copying();
    await interrupt();
    renameSync(file("in.csv"), file("away"));
    await expectRefusal("READ_FAILED", /in\.csv/);
    renameSync(file("away"), file("in.csv"));
    await expectCopy();
  });

  const added = {
    edit: (child: any) =>
      flow("row")
        .step("first", (row) => row)
        .call(child),
  };

  describe.each<[string, Variant]>([
    ["another input", { input: 2 }],
    ["a node that items have got past", { edit: (child) => child.step("more", (row: unknown) => row) }],
  ])("with %s", (_, change) => {
    it.each<[string, Variant]>([
      ["the change is accepted", { ...change, acceptChanges: true }],
      ["the change is undone", {}],
      ["it starts afresh", { ...change, fresh: true }],
    ])("goes on if %s", async (_, remedy) => {
      const { interrupt, expectRefusal, expectCopy } = copying();
      await interrupt();
      await expectRefusal("JOURNAL_MISMATCH", /--accept-changes\. Or undo the change, or start afresh/, change);
      await expectCopy(remedy);
    });
  });

  it.each<Variant>([{}, { ...added, fresh: true }])(
    "that cannot be placed is undone or afresh (%#)",
    async (remedy) => {
      const { interrupt, expectRefusal, expectCopy } = copying();
      await interrupt();
      await expectRefusal("JOURNAL_MISMATCH", /Undo that edit, or start afresh/, { ...added, acceptChanges: true });
      await expectCopy(remedy);
    },
  );

  describe.each<[string, Variant]>([
    ["on its own", {}],
    ["under onError", { wrap: (job) => flow("all").mapJoin(() => [0], job, { onError: toArray() }) }],
    ["before a recover", { wrap: (job) => job.recover("go on", () => "swallowed") }],
  ])("whose partial file is lost, %s,", (_, around) => {
    it.each(["put back", "started afresh"])("stops, and can be %s", async (remedy) => {
      const { go, file, partial, expectRefusal, expectCopy } = copying();
      const controller = new AbortController();
      const stopAt = (n: number) => (child: any) =>
        child.step("stop", (row: any) => (row.n === `${n}` && controller.abort(), row));
      await failureOf(go({ ...around, edit: stopAt(550), signal: controller.signal }));
      const path = partial();
      const same = { ...around, edit: stopAt(-1) };
      renameSync(path, file("away"));
      for (let tries = 0; tries < 2; tries++)
        await expectRefusal("PARTIAL_LOST", /Put it back.* or start the run afresh/, same);
      if (remedy === "put back") renameSync(file("away"), path);
      await expectCopy({ ...same, fresh: remedy !== "put back" });
    });
  });

  it.each(["other.csv", "out.csv.gz"])(
    "whose writer now names %s goes on once that is changed back",
    async (output) => {
      const { interrupt, expectRefusal, expectCopy } = copying();
      await interrupt();
      await expectRefusal("PARTIAL_LOST", /path/, { output });
      await expectCopy();
    },
  );

  it("whose writer has lost a column goes on once that is changed back", async () => {
    const { interrupt, expectRefusal, expectCopy } = copying();
    await interrupt();
    await expectRefusal("WRITER_CHANGED", /Change the writer back/, { writer: { columns: ["n"] } });
    await expectCopy();
  });

  it("writes one kind of row when its delimiter has changed", async () => {
    const { interrupt, expectCopy } = copying();
    await interrupt();
    await expectCopy({ writer: { delimiter: ";" } }, TEXT.replaceAll(",", ";"));
  });

  it.each<[string, string, RegExp, ReadCsvOptions, ReadCsvOptions?]>([
    ["a row of totals", `${TEXT}Total,5\n`, /totals: "skip"/, { totals: "skip" }],
    [
      "a large row",
      TEXT.replace("\n550,", `\n550,${"y".repeat(2000)}`),
      /Raise `maxRowBytes`/,
      { maxRowBytes: 5000 },
      { maxRowBytes: 2000 },
    ],
  ])("that was stopped by %s goes on with the option that the error names", async (_, text, advice, reader, before) => {
    const { expectRefusal, expectCopy } = copying(text);
    for (let tries = 0; tries < 2; tries++) await expectRefusal("BAD_ITEM", advice, { reader: before });
    await expectCopy({ reader }, text.replace("Total,5\n", ""));
  });

  it("that has spent its budget goes on with a larger one", async () => {
    const { expectRefusal, expectCopy } = copying();
    const paying = (total: number) => ({
      edit: (child: any) => child.step("pay", (row: unknown) => row, { limit: limiter({ total }) }),
    });
    for (let tries = 0; tries < 2; tries++) await expectRefusal("BUDGET_SPENT", /total/, paying(500));
    await expectCopy(paying(ROWS));
  });

  it("whose journal is in use goes on once the other run has ended", async () => {
    const { journal, expectRefusal, expectCopy } = copying();
    let isRunning!: () => void;
    const running = new Promise<void>((resolve) => (isRunning = resolve));
    const hang = flow("other").step("hang", () => (isRunning(), new Promise(() => {})));
    const other = start(hang, undefined, { journal, graceMs: 0, observer: quiet });
    await running;
    await expectRefusal("JOURNAL_LOCKED", /another journal|wait|in use/i);
    other.cancel();
    await failureOf(other.done);
    await expectCopy({ fresh: true });
  });

  it.each(["restored", "started afresh"])("whose journal is damaged can be %s", async (remedy) => {
    const { interrupt, journal, expectRefusal, expectCopy, go, file } = copying();
    await interrupt();
    const bytes = readFileSync(journal);
    writeFileSync(journal, Buffer.from(bytes).fill(0xff, 4096));
    await expectRefusal("JOURNAL_INVALID", /Restore it from a copy, or start afresh with --fresh/);
    if (remedy === "restored") return (writeFileSync(journal, bytes), expectCopy());
    await go({ fresh: true });
    expect(readFileSync(file("out.csv"), "utf8") === TEXT).toBe(true);
  });
});

describe("a finished run", () => {
  describe.each<Variant>([{ again: true }, { fresh: true }])("is refused, and runs anew with %j,", (remedy) => {
    it("if its input has changed", async () => {
      const { file, expectRefusal, expectCopy } = copying();
      await expectCopy();
      writeFileSync(file("in.csv"), CHANGED);
      await expectRefusal("SOURCE_CHANGED", /in\.csv has changed since\. Use --again, or --fresh/);
      await expectCopy(remedy, CHANGED);
    });

    it("if its output is gone", async () => {
      const { file, expectRefusal, expectCopy } = copying();
      await expectCopy();
      rmSync(file("out.csv"));
      await expectRefusal("JOURNAL_MISMATCH", /out\.csv is gone\. Use --again, or --fresh/);
      await expectCopy(remedy);
    });
  });

  it("stands if the same bytes were written again, or if it replaced its own input", async () => {
    const { file, expectCopy } = copying();
    await expectCopy();
    writeFileSync(file("in.csv"), TEXT);
    await expectCopy({ failsAt: 0 });
    const inPlace = { output: "in.csv", writer: { delimiter: ";" } };
    await expectCopy({ ...inPlace, fresh: true }, TEXT.replaceAll(",", ";"));
    await expectCopy({ ...inPlace, failsAt: 0 }, TEXT.replaceAll(",", ";"));
  });

  it("says that nothing ran, even under -q", () => {
    const { file, journal } = workspace();
    const library = JSON.stringify(new URL("../../dist/index.js", import.meta.url));
    writeFileSync(
      file("one.mjs"),
      `import { flow } from ${library};\nexport default flow("one").step("one", () => 1);`,
    );
    const command = () =>
      spawnSync(process.execPath, [CLI, "run", file("one.mjs"), "--journal", journal, "-q"], { encoding: "utf8" });
    expect(command()).toMatchObject({ status: 0, stderr: "" });
    expect(command()).toMatchObject({ status: 0, stderr: expect.stringContaining("nothing runs") });
  });
});
