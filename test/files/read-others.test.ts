import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, utimesSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { glob, readCsv, readJsonl, readLines } from "millrace/files";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { itemsOf, pass, useFolder } from "./support.js";

const file = useFolder();

describe("readLines", () => {
  it("ends lines at LF, CRLF and CR, and keeps empty ones unless told not to", async () => {
    const path = file("in.txt", "\ufeffa\nb\r\n\n \rc");
    expect(await itemsOf(readLines(path))).toEqual(["a", "b", "", " ", "c"]);
    expect(await itemsOf(readLines(path, { skipEmpty: true }))).toEqual(["a", "b", "c"]);
  });

  it("keeps only the beginning of a line past the limit", async () => {
    const path = file("in.txt", `a\n${"x".repeat(300_000)}\r\nb`);
    expect(await itemsOf(readLines(path, { maxRowBytes: 100 }))).toEqual([
      "a",
      { bad: "x".repeat(1024), code: "ROW_TOO_LARGE", line: 2 },
      "b",
    ]);
  });

  it("names the line of invalid bytes deep in a file", async () => {
    const path = file("in.txt", Buffer.concat([Buffer.from("é\ufffd\n".repeat(50_000)), Buffer.from([0xff, 10])]));
    await expect(itemsOf(readLines(path))).rejects.toMatchObject({ code: "BAD_ENCODING", line: 50_001 });
  });
});

describe("readJsonl", () => {
  it("reads any JSON value, skips empty lines and carries on after a bad one", async () => {
    expect(await itemsOf(readJsonl(file("in.jsonl", '{"a":1}\r\n\r\n{"a":\n\ufeffnull\n[2]')))).toEqual([
      { a: 1 },
      { bad: '{"a":', code: "BAD_ROW", line: 3 },
      null,
      [2],
    ]);
  });

  it("does not round large integers", async () => {
    const line = String.raw`{"id":1234567890123456789,"in":[-9007199254740993,1e30,5],"s":"\\\" 99999999999999999"}`;
    expect(await itemsOf(readJsonl(file("in.jsonl", line)))).toEqual([
      { id: 1234567890123456789n, in: [-9007199254740993n, 1e30, 5], s: '\\" 99999999999999999' },
    ]);
  });

  it("checks rows against a schema", async () => {
    const source = readJsonl(file("in.jsonl", '{"n":1}\n\n{"n":"x"}\n'), { schema: z.object({ n: z.number() }) });
    expect(await itemsOf(source)).toEqual([{ n: 1 }, { bad: { n: "x" }, code: "BAD_ROW", line: 3 }]);
  });

  it("refuses a JSON document spread over lines", async () => {
    const path = file("in.json", JSON.stringify([1, 2], null, 2));
    await expect(itemsOf(readJsonl(path))).rejects.toMatchObject({ code: "BAD_FORMAT" });
  });
});

describe("glob", () => {
  const makeFiles = () => {
    mkdirSync(file("sub"));
    for (const name of ["b.csv", "a.csv", ".hidden.csv", "c.txt", "sub/d.csv"]) file(name, "");
  };

  it("lists matching files in order, as paths that can be opened", async () => {
    makeFiles();
    const all = ["a.csv", "b.csv", "sub/d.csv"].map((name) => file(name));
    expect(await itemsOf(glob("**/*.csv", { cwd: file(".") }))).toEqual(all);
    expect(await itemsOf(glob(file("**/*.csv")))).toEqual(all);
    expect(await itemsOf(glob(["*", "!b*"], { cwd: file("."), ignore: "*.txt", dot: true }))).toEqual([
      file(".hidden.csv"),
      all[0],
    ]);
  });

  it("resumes at a cursor", async () => {
    makeFiles();
    const source = glob("*.csv", { cwd: file(".") });
    const { cursors } = await pass(source);
    expect(await itemsOf(source, cursors[0]())).toEqual([file("b.csv")]);
  });

  it("refuses a folder that it cannot list, unless that is ignored", () => {
    makeFiles();
    chmodSync(file("."), 0o755);
    chmodSync(file("sub"), 0);
    // Root may list anything, so this runs in a process that has given that up, once its modules are loaded.
    const script = `
      const { glob } = await import("millrace/files");
      const list = (ignore) => glob("**/*.csv", { cwd: process.argv[1], ignore }).open();
      await list("sub");
      if (process.getuid?.() === 0) process.setuid("nobody");
      await list("sub");
      await list().catch((error) => console.log(error.message));`;
    const output = execFileSync(process.execPath, ["--input-type=module", "-e", script, file(".")], {
      encoding: "utf8",
    });
    chmodSync(file("sub"), 0o755);
    expect(output).toContain("sub/: cannot read: permission denied");
  });

  it("refuses a folder that does not exist", async () => {
    await expect(itemsOf(glob("*", { cwd: file("none") }))).rejects.toMatchObject({ code: "READ_FAILED" });
  });
});

describe("fingerprints", () => {
  const of = (content, options = {}) => readCsv(file("in.csv", content), options).fingerprint();

  it("follow the content of a small file, and the options that shape its rows", async () => {
    const before = await of("a\n1\n");
    expect(await of("a\n1\n")).toBe(before);
    expect(await of("a\n2\n")).not.toBe(before);
    expect(await of("a\n1\n", { skipLines: 1 })).not.toBe(before);
  });

  it("follow the content of a large file, and not when it was written", async () => {
    const half = "1\n".repeat(400_000);
    const source = readCsv(file("in.csv", `${half}2\n${half}`));
    utimesSync(file("in.csv"), 1, 1);
    const before = await source.fingerprint();
    expect(await of(`${half}2\n${half}`)).toBe(before);
    utimesSync(file("in.csv", `${half}3\n${half}`), 1, 1);
    expect(await source.fingerprint()).not.toBe(before);
  });

  it("do not exist for standard input or a device", async () => {
    expect(await readLines("-").fingerprint()).toBeUndefined();
    expect(await readLines("/dev/null").fingerprint()).toBeUndefined();
  });
});

describe("progress", () => {
  const text = "n\n" + Array.from({ length: 100_000 }, (_, n) => `${n}\n`).join("");

  it.each([
    ["in.csv", Buffer.from(text)],
    ["in.csv.gz", gzipSync(text)],
  ])("rises to the stored size of %s, through map", async (name, bytes) => {
    const reader = await readCsv(file(name, bytes)).map(Object.values).open();
    const seen: number[] = [];
    while (await reader.read()) seen.push(reader.progress!().done);
    expect(seen).toEqual(seen.toSorted((a, b) => a - b));
    expect(reader.progress!()).toEqual({ done: bytes.length, total: bytes.length });
    await reader.close();
  });
});
