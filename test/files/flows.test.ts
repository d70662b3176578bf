import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { flow, run } from "millrace";
import { glob, readCsv, readJsonl, writeCsv, writeJsonl } from "millrace/files";
import { describe, expect, it } from "vitest";
import { itemsOf, useFolder } from "./support.js";

const file = useFolder();
const double = flow<any>("row").step("double", ({ id, n }) => {
  if (n === "boom") throw new Error("cannot double");
  return { id, n: n * 2 };
});

describe("files in a flow", () => {
  const job = (onError?) =>
    flow("job").mapJoin(() => readCsv(file("in.csv", "id,n\na,1\nb\nc,boom\nd,4\n")), double, {
      into: writeCsv(file("out.csv")),
      onError,
    });

  it("sends bad rows and failed ones to a CSV file, with their reasons", async () => {
    expect(await run(job(writeCsv(file("bad.csv"))), undefined)).toMatchObject({
      results: { rows: 2 },
      failures: { rows: 2 },
    });
    expect(readFileSync(file("out.csv"), "utf8")).toBe("id,n\na,2\nd,8\n");
    expect(await itemsOf(readCsv(file("bad.csv")))).toEqual([
      { input: "b", error: expect.stringContaining("in.csv:3: the row has 1 field") },
      { input: '{"id":"c","n":"boom"}', error: expect.stringMatching(/job\/row\/double: .*cannot double/) },
    ]);
  });

  it("sends them to a JSON Lines file, with their causes", async () => {
    await run(job(writeJsonl(file("bad.jsonl"))), undefined);
    expect(await itemsOf(readJsonl(file("bad.jsonl")))).toMatchObject([
      { input: "b", error: { code: "BAD_ITEM", cause: { code: "BAD_ROW", line: 3 } } },
      {
        input: { id: "c" },
        error: { code: "STEP_FAILED", node: "job/row/double", cause: { message: "cannot double" } },
      },
    ]);
  });

  it("fails at a bad row without onError, and leaves the old output", async () => {
    file("out.csv", "old");
    await expect(run(job(), undefined)).rejects.toThrow("in.csv:3:");
    expect(readFileSync(file("out.csv"), "utf8")).toBe("old");
    expect(readdirSync(file("."))).toEqual(["in.csv", "out.csv"]);
  });

  it("refuses one file for both results and failures", async () => {
    await expect(run(job(writeCsv(file("out.csv"))), undefined)).rejects.toThrow("another writer");
    expect(readdirSync(file("."))).toEqual(["in.csv"]);
  });

  it("rewrites each file of a glob in place", async () => {
    for (const name of ["a.csv", "b.csv"]) file(name, `id,n\n${"x,1\n".repeat(50_000)}`);
    const rewrite = flow<string>("file").mapJoin((path) => readCsv(path), double, { into: (path) => writeCsv(path) });
    const results = await run(
      flow("all").mapJoin(() => glob(file("*.csv")), rewrite),
      undefined,
    );
    expect(results).toEqual(["a.csv", "b.csv"].map((name) => ({ path: file(name), rows: 50_000 })));
    expect(readFileSync(file("b.csv"), "utf8") === `id,n\n${"x,2\n".repeat(50_000)}`).toBe(true);
  });
});

describe("a process", () => {
  /** Runs a join in a process of its own, after a shell command that may set its limits. */
  function start(items: string, into: string, shell = ":") {
    const script = `
      import { flow, run } from "millrace";
      import { readCsv, writeCsv, writeJsonl } from "millrace/files";
      function* forever() { for (let n = 0; ; n++) yield { n }; }
      await run(flow("copy").collect(() => ${items}, ${into}), undefined);`;
    const child = spawn("sh", ["-c", `${shell}; exec "$0" --input-type=module -e "$1"`, process.execPath, script], {
      timeout: 30_000,
    });
    const ended = Promise.all([once(child, "exit"), text(child.stderr)]).then(([[code], stderr]) => ({ code, stderr }));
    return { child, ended };
  }

  it("passes rows from standard input to standard output as they come", async () => {
    const { child, ended } = start('readCsv("-")', 'writeJsonl("-")');
    child.stdin.write("a,b\n1,2\n");
    expect(String(await once(child.stdout, "data"))).toBe('{"a":"1","b":"2"}\n');
    child.stdin.end();
    expect(await ended).toEqual({ code: 0, stderr: "" });
  });

  it("ends quietly when the reader of its output leaves", async () => {
    const { child, ended } = start("forever()", 'writeCsv("-")');
    await once(child.stdout, "data");
    child.stdout.destroy();
    expect(await ended).toEqual({ code: 0, stderr: "" });
  });

  it("exits after take() although its input is still open", async () => {
    const { child, ended } = start('readCsv("-").take(1)', 'writeJsonl("-")');
    child.stdin.write("a,b\n1,2\n");
    expect(await ended).toEqual({ code: 0, stderr: "" });
  });

  it("fails when the file that its output goes to takes only a part of the last row", async () => {
    const { ended } = start('["x".repeat(9000)]', 'writeJsonl("-")', `ulimit -f 2; exec >"${file("out")}"`);
    expect(await ended).toEqual({ code: 1, stderr: expect.stringContaining("stdout: cannot write") });
  });

  it("leaves the old file whole when there is no room for the new one", async () => {
    const { ended } = start("forever()", `writeCsv(${JSON.stringify(file("out.csv", "old"))})`, "ulimit -f 200");
    expect(await ended).toEqual({ code: 1, stderr: expect.stringContaining("out.csv: cannot write") });
    expect(readFileSync(file("out.csv"), "utf8")).toBe("old");
    expect(readdirSync(file("."))).toEqual(["out.csv"]);
  });
});
