import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { count, flow, run, start } from "millrace";
import { CommandError, exec, execLines, type Command } from "millrace/shell";
import { describe, expect, it, vi } from "vitest";
import { itemsOf, temporaryFolder } from "../web/support.js";

const sh = (script: string, ...args: string[]) => ({ command: "sh", args: ["-c", script, "sh", ...args] });

function isRunning(pid: string) {
  const state = spawnSync("ps", ["-o", "state=", "-p", pid], { encoding: "utf8" }).stdout.trim();
  return state !== "" && !state.startsWith("Z");
}

/** A shell with an orphan, a child that ignores SIGTERM, and a grandchild in a group of its own. */
function family() {
  const file = join(temporaryFolder(), "pids");
  const escape = `const { pid } = child_process.spawn("sleep", ["60"], { detached: true }); console.log(String(pid))`;
  const script = `echo $$ >>"$1"; (sleep 60 & echo $! >>"$1"); (trap "" TERM; sleep 60 & echo $! >>"$1"; wait) &
    "$2" -e "$3" >>"$1" & echo line; wait`;
  const pids = () => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []);
  return {
    command: { ...sh(script, file, process.execPath, escape), killAfterMs: 100 },
    grown: () => vi.waitFor(() => expect(pids().filter(isRunning)).toHaveLength(4), 20_000),
    survivors: () => pids().filter(isRunning),
  };
}

describe("exec", () => {
  it("serves as a node, a child and a function", async () => {
    const echo = ["echo", "hi"];
    const results = [
      await run(flow<Command>("f").step("echo", exec), echo),
      await run(flow<Command>("f").step(exec), echo),
      ...(await run(
        flow("f").mapJoin(() => [echo], exec),
        undefined,
      )),
      await exec(echo),
    ];
    for (const result of results) expect(result).toMatchObject({ exitCode: 0, stdout: "hi", stderr: "" });
  });

  it("passes arguments as they are", async () => {
    const args = ["a b", "$HOME", "; echo no", "`id`", "*", "", "'\"", "é\n€"];
    expect((await exec(["printf", "%s|", ...args])).stdout).toBe(`${args.join("|")}|`);
  });

  it("takes a folder, variables and input, and gives no input by default", async () => {
    const cwd = realpathSync(temporaryFolder());
    const command = {
      ...sh('pwd; echo "$A ${HOME-unset}"; cat; echo warn >&2'),
      cwd,
      env: { A: "1", HOME: undefined },
    };
    expect(await exec({ ...command, input: "in" })).toMatchObject({ stdout: `${cwd}\n1 unset\nin`, stderr: "warn" });
    expect((await exec(["cat"])).stdout).toBe("");
    expect((await exec({ command: "true", input: Buffer.alloc(1 << 22) })).exitCode).toBe(0);
  });

  it("fails with the exit code and the end of stderr, and without the arguments", async () => {
    const error = await exec(sh("seq 100000 >&2; exit 3", "secret")).catch((error) => error);
    expect(error).toBeInstanceOf(CommandError);
    expect(error).toMatchObject({ code: "EXIT_CODE", exitCode: 3, command: "sh" });
    expect(error.message).toMatch(/^sh exited with code 3:\n99991\n[^]*100000$/);
    expect(error.stderr.length).toBeLessThanOrEqual(8192);
    expect(inspect(error)).not.toContain("secret");
  });

  it("gives the exit codes that were expected as data", async () => {
    expect((await exec({ ...sh("exit 1"), exitCodes: [0, 1] })).exitCode).toBe(1);
    expect((await exec({ ...sh("exit 9"), exitCodes: "any" })).exitCode).toBe(9);
  });

  it.each([
    [["no-such-program"], "NOT_STARTED", "no such program"],
    [["echo hi"], "NOT_STARTED", "each argument on its own"],
    [{ command: "true", cwd: "/no/such/folder" }, "NOT_STARTED", "is not a folder"],
    [sh("kill -9 $$"), "KILLED", "SIGKILL"],
    [{ command: "yes", maxBytes: 1000 }, "OUTPUT_TOO_LARGE", "execLines"],
    [{ command: "sleep", args: ["60"], timeoutMs: 50 }, "TIMEOUT", "50 ms"],
    [{ command: "true", cwd: process.execPath }, "NOT_STARTED", "is not a folder"],
    [["printf", "\\377"], "NOT_TEXT", "base64"],
    ["echo hi", "INVALID_OPTION", "is an array"],
    [[], "INVALID_OPTION", "needs command"],
    [["echo", 1], "INVALID_OPTION", "strings"],
    [["echo", "a\0b"], "INVALID_OPTION", "strings"],
    [{ command: "echo", shell: true }, "INVALID_OPTION", 'no option "shell"'],
  ])("fails on %j with %s", async (command, code, message) => {
    await expect(exec(command as Command)).rejects.toMatchObject({ code, message: expect.stringContaining(message) });
  });

  it("gives output in another encoding whole, up to its limit", async () => {
    const command = { command: "printf", args: ["\\351\\n"], maxBytes: 2 };
    expect((await exec({ ...command, encoding: "base64" })).stdout).toBe("6Qo=");
    expect(await itemsOf(execLines({ ...command, encoding: "latin1", maxBytes: 3 }))).toEqual(["é"]);
    await expect(itemsOf(execLines(command))).rejects.toThrow(/utf-8/i);
    await expect(exec({ ...command, maxBytes: 1 })).rejects.toMatchObject({ code: "OUTPUT_TOO_LARGE" });
  });

  it("says why when the system has no room for the arguments, or for more programs", async () => {
    await expect(exec(["true", "x".repeat(3e6)])).rejects.toThrow("its arguments are too long");
    const program = `import { exec } from "millrace/shell";
      const all = await Promise.allSettled(Array.from({ length: 40 }, () => exec(["true"])));
      console.log(all.findLast(({ reason }) => reason).reason.message);`;
    const { stdout } = await exec(sh('ulimit -n 80; exec "$1" --input-type=module -e "$2"', process.execPath, program));
    expect(stdout).toContain("too many files are open");
  });

  it("ends the whole tree when its run is cancelled", async () => {
    const { command, grown, survivors } = family();
    const handle = start(flow<Command>("f").step(exec), command);
    await grown();
    handle.cancel();
    await expect(handle.done).rejects.toMatchObject({ code: "CANCELLED" });
    expect(survivors()).toEqual([]);
  });

  it("ends the whole tree when its step times out, before the run ends", async () => {
    const { command, survivors } = family();
    await expect(run(flow<Command>("f").step("slow", exec, { timeoutMs: 700 }), command)).rejects.toMatchObject({
      code: "TIMEOUT",
    });
    expect(survivors()).toEqual([]);
  });

  it("ends what a finished command left behind", async () => {
    const { stdout } = await exec(sh("sleep 60 >/dev/null 2>&1 & echo $!"));
    expect(isRunning(stdout)).toBe(false);
  });

  it.each(["SIGINT", "SIGKILL"] as const)("ends the whole tree when %s ends this process", async (signal) => {
    const { command, grown, survivors } = family();
    const program = `import { exec } from "millrace/shell"; await exec(${JSON.stringify(command)})`;
    const child = spawn(process.execPath, ["--input-type=module", "-e", program]);
    await grown();
    child.kill(signal);
    await once(child, "close");
    await vi.waitFor(() => expect(survivors()).toEqual([]), 5000);
  });
});

describe("execLines", () => {
  it("gives every line, whatever its end", async () => {
    expect(await itemsOf(execLines(["printf", "é\\r\\n\\nlast"]))).toEqual(["é", "", "last"]);
    expect(
      await run(
        flow("f").collect(() => execLines(["seq", "300000"]), count()),
        undefined,
      ),
    ).toBe(300_000);
  });

  it("fails on a line over its limit", async () => {
    const lines = execLines({ command: "echo", args: ["12345678"], maxBytes: 4 });
    await expect(itemsOf(lines)).rejects.toMatchObject({ code: "OUTPUT_TOO_LARGE" });
  });

  it("loses nothing to a slow reader", async () => {
    const lines = [];
    for await (const line of execLines(["seq", "30000"])) if (lines.push(line) % 10_000 === 1) await sleep(100);
    expect(lines).toEqual(Array.from({ length: 30_000 }, (_, n) => `${n + 1}`));
  });

  it("holds the command back while its reader stalls", async () => {
    const done = join(temporaryFolder(), "done");
    const lines = execLines(sh('seq 1000000; touch "$1"', done))[Symbol.asyncIterator]();
    await lines.next();
    await sleep(300);
    expect(existsSync(done)).toBe(false);
    await lines.return();
  });

  it("fails after the last line if the command does", async () => {
    const lines = execLines(sh("echo one; echo why >&2; exit 2"))[Symbol.asyncIterator]();
    expect((await lines.next()).value).toBe("one");
    await expect(lines.next()).rejects.toMatchObject({ exitCode: 2, stderr: "why" });
    await expect(itemsOf(execLines(["no-such-program"]))).rejects.toMatchObject({ code: "NOT_STARTED" });
  });

  it("gives no half line when it times out", async () => {
    const lines: string[] = [];
    const read = async () => {
      for await (const line of execLines({ ...sh("printf 'whole\\nha'; sleep 60"), timeoutMs: 400 })) lines.push(line);
    };
    await expect(read()).rejects.toMatchObject({ code: "TIMEOUT" });
    expect(lines).not.toContain("ha");
  });

  it("ends the whole tree when its run is cancelled during a read", async () => {
    const { command, grown, survivors } = family();
    const handle = start(
      flow("f").collect(() => execLines(command)),
      undefined,
    );
    await grown();
    handle.cancel();
    await expect(handle.done).rejects.toMatchObject({ code: "CANCELLED" });
    expect(survivors()).toEqual([]);
  });
});
