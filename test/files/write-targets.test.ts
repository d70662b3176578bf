import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { dirname } from "node:path";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { writeCsv, writeJsonl, writeParquet, writeXlsx } from "millrace/files";
import { describe, expect, it } from "vitest";
import { collect, openCollector, useFolder } from "./support.js";

const file = useFolder();
const text = (name) => fs.readFileSync(file(name), "utf8");
const listing = () => fs.readdirSync(file(".")).sort();
const partial = () => file(listing().find((name) => name.endsWith(".partial"))!);
const rows = Array.from({ length: 3000 }, (_, n) => ({ n, text: `é${Math.sin(n)}`.repeat(n % 9) }));

describe("the target", () => {
  it("is replaced only on success, and the result tells the path and the rows", async () => {
    const collection = await openCollector(writeCsv(file("out.csv", "old")));
    for (const row of rows) await collection.add(row);
    expect(text("out.csv")).toBe("old");
    expect(await collection.finish()).toEqual({ path: file("out.csv"), rows: 3000 });
    expect(text("out.csv").split("\n")).toHaveLength(3002);
    expect(listing()).toEqual(["out.csv"]);
  });

  it("stays whole after a failure, with nothing left beside it", async () => {
    await expect(collect(writeCsv(file("out.csv", "old")), [...rows, { other: 1 }])).rejects.toThrow();
    expect(text("out.csv")).toBe("old");
    expect(listing()).toEqual(["out.csv"]);
  });

  it.each([[rows], [[]]])("is compressed if its name ends in .gz", async (rows) => {
    await collect(writeJsonl(file("out")), rows);
    await collect(writeJsonl(file("out.gz")), rows);
    expect(gunzipSync(fs.readFileSync(file("out.gz"))).toString()).toBe(text("out"));
  });

  it("gets its folders made, and may have a long name", async () => {
    const name = `a/b/${"😀".repeat(60)}.jsonl`;
    await collect(writeJsonl(file(name)), [1]);
    expect(text(name)).toBe("1\n");
  });

  it.each([writeCsv, writeJsonl, writeParquet, writeXlsx])("cannot be a remote address", (write) => {
    expect(() => write("s3://bucket/out")).toThrow("takes local files, not s3:// addresses");
  });

  it("cannot be a folder", async () => {
    await expect(collect(writeJsonl(file(".")), [1])).rejects.toThrow("it is a folder");
  });

  it("keeps its permissions, which also protect the partial file", async () => {
    fs.chmodSync(file("out", "old"), 0o640);
    const collection = await openCollector(writeJsonl(file("out")));
    expect(fs.statSync(partial()).mode & 0o777).toBe(0o640);
    await collection.finish();
    expect(fs.statSync(file("out")).mode & 0o777).toBe(0o640);
  });

  it("is not replaced if it is read-only", () => {
    fs.chmodSync(file("out", "old"), 0o444);
    fs.chmodSync(dirname(file("out")), 0o777);
    // Root may write anything, so the writer runs in a process that has given that up.
    const script = `
      const [{ flow, run }, { writeJsonl }] = [await import("millrace"), await import("millrace/files")];
      if (process.getuid?.() === 0) process.setuid("nobody");
      await run(flow("write").collect(() => [1], writeJsonl(process.argv[1]))).catch((error) => console.log(error.message));`;
    const output = execFileSync(process.execPath, ["--input-type=module", "-e", script, file("out")], {
      encoding: "utf8",
    });
    expect(output).toContain("permission denied");
    expect(text("out")).toBe("old");
  });

  it("is written through a symbolic link, even one that leads to no file yet", async () => {
    fs.symlinkSync("real", file("link"));
    for (const row of [1, 2]) {
      await collect(writeJsonl(file("link")), [row]);
      expect(text("real")).toBe(`${row}\n`);
    }
    expect(fs.lstatSync(file("link")).isSymbolicLink()).toBe(true);
  });

  it("is written in place if it is a pipe", async () => {
    execFileSync("mkfifo", [file("pipe")]);
    const [received] = await Promise.all([
      fs.promises.readFile(file("pipe"), "utf8"),
      collect(writeJsonl(file("pipe")), [1, 2]),
    ]);
    expect(received).toBe("1\n2\n");
    expect(fs.statSync(file("pipe")).isFIFO()).toBe(true);
  });

  it("takes one writer at a time, under any of its names", async () => {
    fs.symlinkSync("out", file("link"));
    const first = await openCollector(writeJsonl(file("out")));
    await expect(collect(writeJsonl(file("link")), [2], { id: "other" })).rejects.toMatchObject({
      code: "TARGET_IN_USE",
    });
    await first.add(1);
    await first.finish();
    expect(text("out")).toBe("1\n");
    await collect(writeJsonl(file("link")), [2], { id: "other" });
    expect(text("out")).toBe("2\n");
  });
});

describe.each(["out.csv", "out.csv.gz"])("resuming %s", (name) => {
  const open = (checkpoint?, finishing = false) =>
    openCollector(writeCsv(file(name), { bom: true }), { durable: true, checkpoint, finishing });
  const bytes = () => fs.readFileSync(file(name));
  async function unbroken() {
    await collect(writeCsv(file(`unbroken-${name}`), { bom: true }), rows);
    return fs.readFileSync(file(`unbroken-${name}`));
  }
  async function checkpointed() {
    const collection = await open();
    for (const row of rows) await collection.add(row);
    return { collection, checkpoint: await collection.checkpoint!() };
  }

  it("gives the bytes of an unbroken run, wherever checkpoints and interruptions fall", async () => {
    const expected = await unbroken();
    const steps = fc.array(fc.record({ add: fc.nat(1200), then: fc.constantFrom("checkpoint", "interrupt") }));
    await fc.assert(
      fc.asyncProperty(steps, async (steps) => {
        let stored = { next: 0, checkpoint: undefined };
        let collection = await open();
        let next = 0;
        for (const { add, then } of steps) {
          for (const end = Math.min(next + add, rows.length); next < end;) await collection.add(rows[next++]);
          if (then === "checkpoint") {
            stored = { next, checkpoint: JSON.parse(JSON.stringify(await collection.checkpoint!())) };
          } else {
            await collection.abort!();
            collection = await open(stored.checkpoint);
            next = stored.next;
          }
        }
        while (next < rows.length) await collection.add(rows[next++]);
        expect((await collection.finish()).rows).toBe(rows.length);
        expect(bytes().equals(expected)).toBe(true);
      }),
      { seed: 7, numRuns: 20 },
    );
  });

  it("finishes whether or not the rename had happened", async () => {
    const expected = await unbroken();
    const { collection, checkpoint } = await checkpointed();
    const before = partial();
    await collection.finish();
    expect(await (await open(checkpoint, true)).finish()).toMatchObject({ rows: 3000 });
    fs.renameSync(file(name), before);
    await (await open(checkpoint, true)).finish();
    expect(bytes().equals(expected)).toBe(true);
  });

  it("does not take another file of the same size for its own", async () => {
    const { collection, checkpoint } = await checkpointed();
    await collection.finish();
    const other = bytes().reverse();
    file(name, other);
    await expect(open(checkpoint, true)).rejects.toMatchObject({ code: "PARTIAL_LOST" });
    expect(bytes().equals(other)).toBe(true);
  });

  it("refuses a partial file that is short or missing, and destroys nothing", async () => {
    file(name, "old");
    const { collection, checkpoint } = await checkpointed();
    await collection.abort!();
    fs.truncateSync(partial(), 10);
    await expect(open(checkpoint)).rejects.toThrow(/cannot resume.*has 10 of its/);
    expect(fs.statSync(partial()).size).toBe(10);
    fs.rmSync(partial());
    await expect(open(checkpoint)).rejects.toThrow(/cannot resume.*is missing/);
    expect(listing()).toEqual([name]);
    expect(text(name)).toBe("old");
  });
});
