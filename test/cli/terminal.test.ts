// These run in tmux, which keeps the screen as a person would see it.
import { execFileSync, spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { CLI, flowFile, launch, scratch, startMillrace } from "./support.js";

/** Half of its items end; the rest wait until there is a file named `go`. */
const HALTING = flowFile(`import { existsSync } from "node:fs";
  const row = flow("row")
    .step("api", async (n, { log }) => {
      while (n >= 50 && !existsSync("go")) await sleep(20);
      await sleep(25);
      if (n % 10 === 1) log("log " + n);
      if (n % 10 === 2) console.log("console " + n);
      if (n === 3) throw new Error("bad");
      return n;
    }, { concurrency: 2 })
    .step("shout", (n) => n % 10 === 0 && console.log("worker " + n), { offload: true });
  export default flow("job").mapJoin(() => Array.from({ length: 100 }, (_, n) => n), row, { into: count(), onError: count() });`);

function terminal(folder: string, columns: number, rows: number, command: string) {
  const tmux = (...args: string[]) =>
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", join(folder, "tmux"), ...args], { encoding: "utf8" });
  const script = `"${process.execPath}" "${CLI}" ${command}; echo "exit $?"; read line`;
  tmux("new", "-d", "-x", String(columns), "-y", String(rows), "-c", folder, "sh", "-c", script);
  onTestFinished(() => void tmux("kill-server"));
  /** Waits for a screen that matches, and gives its lines, with those that have scrolled away. */
  return (pattern: RegExp) =>
    vi.waitFor(
      () => {
        const screen = tmux("capture-pane", "-p", "-J", "-S", "-").replace(/ +$/gm, "").trimEnd();
        expect(screen).toMatch(pattern);
        return screen.split("\n");
      },
      { timeout: 20_000, interval: 100 },
    );
}

describe.skipIf(spawnSync("tmux", ["-V"]).error)("on a terminal", () => {
  test.each([
    [120, 30, /^ {2}api +49 +2 +48 +1 .* ms +a limit\n[^]*^job\/row\/api waits for a limit/m],
    [40, 10, /^ {2}api +49 +2 +48 +1\n[^]*^job\/row\/api waits/m],
  ])("of %i by %i, progress fits, and logs pass it whole", async (columns, rows, row) => {
    const folder = scratch(HALTING);
    const screen = terminal(folder, columns, rows, "run f.ts");
    await screen(/^job\/row .*50%/m);
    const during = await screen(row);
    expect(during.filter((line) => line.startsWith("node"))).toHaveLength(1);
    expect(during.filter((line) => line.length >= columns)).toEqual([]);

    writeFileSync(join(folder, "go"), "");
    const after = await screen(/exit 0/);
    const tens = Array.from({ length: 10 }, (_, n) => n * 10);
    const logs = tens.flatMap((n) => [`worker ${n}`, `[job/row/api] log ${n + 1}`, `console ${n + 2}`]);
    expect(after.slice(0, logs.length).sort()).toEqual(logs.sort());
    expect(after[logs.length]).toBe("{ results: 99, failures: 1 }");
    expect(after[logs.length + 1]).toMatch(/^Done in /);
  });

  test("a flow of many nodes shows the busy one", async () => {
    const body = `let long = flow("long");
      for (let n = 0; n < 100; n++) long = long.step("s" + n, () => sleep(n === 70 ? 50_000 : 0));
      export default long;`;
    const lines = await terminal(scratch(flowFile(body)), 80, 14, "run f.ts")(/^s70 +0 +1\b[^]*more nodes/m);
    expect(lines.length).toBeLessThan(14);
  });

  test("a result cannot steer it", async () => {
    const body = String.raw`export default flow("f").step("a", () => [new Error("\x1b[2Jgone")]);`;
    const lines = await terminal(scratch(flowFile(body)), 200, 50, "run f.ts")(/exit 0/);
    expect(lines.join("\n")).toContain(String.raw`\u001b[2Jgone`);
  });

  test("millrace process shows its phase, and clears it", async () => {
    const folder = scratch();
    execFileSync("mkfifo", [join(folder, "edges.txt")]);
    const screen = terminal(folder, 80, 20, "process page-rank edges.txt");
    await screen(/^reading edges\.txt +0:\d\d/);
    await launch(folder, "sh", ["-c", "echo a b > edges.txt"]).ended;
    expect((await screen(/exit 0/))[0]).toBe("page-rank of 2 vertices and 1 directed edges");
  });
});

test("off a terminal, progress is a plain line now and then", async () => {
  const folder = scratch(HALTING);
  const { said, ended } = startMillrace(folder, "run", "f.ts");
  await said("waiting");
  writeFileSync(join(folder, "go"), "");
  const { stderr } = await ended;
  expect(stderr).toMatch(/^\[0:\d\d\] job\/row: \d+%, \d+ done \(\S+\/s\), \d+ running, \d+ waiting/m);
  expect(stderr).not.toContain("\x1b");
});
