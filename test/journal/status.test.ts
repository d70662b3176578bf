import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { count, flow, run, start } from "millrace";
import { expect, it, vi } from "vitest";
import { CLI, filesIn, fixture, upTo, workspace } from "./support.js";

function status(...args: string[]) {
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) =>
    execFile(process.execPath, [CLI, "status", ...args], { maxBuffer: 1e8 }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

const fail = (message: string) => Promise.reject(new Error(message));

it("shows progress, and each failure with its input, while the run is live and after it", async () => {
  const { folder, journal } = workspace();
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  const row = flow<{ n: number }>("row").step("geocode", ({ n }) =>
    n === 2 ? fail("no such \x1b[31mplace") : n === 9 ? released : n,
  );
  const job = flow("rows").mapJoin(() => upTo(10).map((n) => ({ n })), row, { onError: count() });
  const handle = start(job, { from: "in.csv", token: "hunter2" }, { journal });
  const { stdout } = await vi.waitFor(async () => {
    const shown = await status(journal);
    expect(shown.stdout).toContain("rows/row: 10 read = 8 done + 0 filtered + 1 failed + 1 unfinished");
    return shown;
  }, 30_000);
  expect(stdout).toMatch(/^rows: running\nStarted \S+ on { from: 'in.csv', token: '\*\*\*' }\n/);
  expect(stdout).toContain(
    "1 failure\n  rows/row/geocode: no such \\u001b[31mplace (STEP_FAILED, handled)\n    input: { n: 2 }\n",
  );
  release();
  await handle.done;
  const before = filesIn(folder);
  expect((await status(journal)).stdout).toMatch(/^rows: done\n/);
  expect(filesIn(folder)).toEqual(before);
});

it("tells a killed run from a live one", async () => {
  const { journal } = workspace();
  const child = spawn(process.execPath, [fixture("held.js"), journal]);
  await once(child.stdout, "data");
  child.kill("SIGKILL");
  await once(child, "exit");
  expect(await status(journal)).toMatchObject({ code: 0, stdout: expect.stringMatching(/^double: interrupted\. /) });
});

it("counts failures past the limit, keeps the one that stopped the run, and forgets it once it is mended", async () => {
  const { journal } = workspace();
  const error = new Error("bad row");
  const job = (last: () => unknown) =>
    flow("job")
      .mapJoin(
        () => upTo(10_020),
        (f) => f.step("each", () => Promise.reject(error)),
        { onError: count() },
      )
      .step("last", last);
  await expect(
    run(
      job(() => fail("fatal")),
      undefined,
      { journal },
    ),
  ).rejects.toThrow("fatal");
  const report = JSON.parse((await status(journal, "--json")).stdout);
  expect([report.state, report.failureCount, report.failures.length]).toEqual(["failed", 10_021, 10_001]);
  expect(report.error).toBe("job/last: fatal");
  expect(report.failures.at(-1)).toMatchObject({ node: "job/last", handled: false });
  await run(
    job(() => 0),
    undefined,
    { journal },
  );
  const { stdout } = await status(journal, "--failures", "2");
  expect(stdout).toContain("10,020 failures, of which these are the first 2\n");
  expect(stdout.match(/input:/g)).toHaveLength(2);
  expect((await status(journal)).stdout.match(/input:/g)).toHaveLength(20);
});

it("refuses a missing file and one that is no journal, and makes nothing", async () => {
  const { folder, journal } = workspace();
  expect(await status(journal)).toMatchObject({ code: 2, stderr: expect.stringContaining("there is no journal at") });
  writeFileSync(journal, "text\n".repeat(1000));
  expect(await status(journal)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("is not a Millrace journal"),
  });
  expect([...filesIn(folder).keys()]).toEqual(["run.db"]);
});
