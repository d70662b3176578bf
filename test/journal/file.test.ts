import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { count, flow, run, start, stateful } from "millrace";
import { describe, expect, it, onTestFinished } from "vitest";
import { Database } from "../../src/durable/sqlite/driver.js";
import { launch } from "../cli/support.js";
import { afterEachCommit, CLI, execute, filesIn, fixture, restore, upTo, valueOf, workspace } from "./support.js";

const double = flow<number>("double").step("times two", (n) => n * 2);
const invalid = (message: RegExp) => ({ code: "JOURNAL_INVALID", message: expect.stringMatching(message) });

/** A run that stays in its step until the test lets it go. */
async function heldRun(journal: string) {
  let release!: (value: number) => void;
  let entered!: () => void;
  const inStep = new Promise<void>((resolve) => (entered = resolve));
  const held = flow<number>("double").step("times two", () => (entered(), new Promise((go) => (release = go))));
  const handle = start(held, 1, { journal });
  await inStep;
  return { finish: () => (release(2), handle.done) };
}

async function heldProcess(journal: string) {
  const child = spawn(process.execPath, [fixture("held.js"), journal], { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  await once(child.stdout, "data");
  return { kill: () => (child.kill("SIGKILL"), once(child, "exit")) };
}

describe("a journal's file", () => {
  it("is for its owner alone, as is every file beside it, and only it remains", async () => {
    const { folder, journal } = workspace();
    writeFileSync(journal, "", { mode: 0o644 });
    const held = await heldRun(journal);
    const modes = readdirSync(folder).map(
      (name) => `${name} ${(statSync(join(folder, name)).mode & 0o777).toString(8)}`,
    );
    expect(modes.sort()).toEqual(["run.db 600", "run.db-lock 600", "run.db-shm 600", "run.db-wal 600"]);
    await held.finish();
    expect(readdirSync(folder)).toEqual(["run.db"]);
  });

  it("is synced at every commit, new or resumed", async () => {
    const { journal } = workspace();
    const settings = new Set();
    afterEachCommit((db) =>
      settings.add(`${valueOf(db, "PRAGMA journal_mode") as string} ${valueOf(db, "PRAGMA synchronous") as number}`),
    );
    await run(double, 1, { journal });
    await run(double, 1, { journal });
    expect([...settings]).toEqual(["wal 2"]);
  });

  it.each([":memory:", "file:x.db?mode=ro", "new folder/é.db"])("may be named %j", async (name) => {
    const { folder, file } = workspace();
    await run(double, 1, { journal: file(name) });
    await expect(run(double, 2, { journal: file(name) })).rejects.toMatchObject({ code: "JOURNAL_MISMATCH" });
    expect(readdirSync(folder)).toEqual([name.split("/")[0]]);
  });

  it("follows the work in flight, and holds little once the run is done", async () => {
    const { folder, journal } = workspace();
    let largest = 0;
    afterEachCommit(() => (largest = Math.max(largest, statSync(journal).size + statSync(`${journal}-wal`).size)));
    const pad = flow<number>("item").step("pad", (n) => String(n).padEnd(2000));
    await run(
      flow("all").mapJoin(() => upTo(10_000).values(), pad, { into: count() }),
      undefined,
      { journal },
    );
    expect(largest).toBeLessThan(6e6);
    expect(readdirSync(folder)).toEqual(["run.db"]);
    expect(statSync(journal).size).toBeLessThan(64 * 1024);
  });

  it("refuses more than 500 MB of bytes as a failure of that flow alone", async () => {
    const big = flow("big")
      .step("make", () => new Uint8Array(501e6))
      .recover("why", ({ message }) => message);
    expect(await run(big, undefined, { journal: workspace().journal })).toContain("value is 501 MB of bytes");
  });

  it("splits the results of one commit into rows, which SQLite limits to 1 GB each", async () => {
    const { journal } = workspace();
    let isMended = false;
    const item = flow<number>("item").step(
      "make",
      (n) => (n < 8 || isMended ? Buffer.alloc(1.5e6, n) : Promise.reject(new Error("not yet"))),
      { pure: true },
    );
    const all = flow("all").mapJoin(() => upTo(9), item);
    await expect(run(all, undefined, { journal })).rejects.toThrow("not yet");
    const db = new Database(journal);
    const sizes = db.column<number>("SELECT length(value) FROM lists WHERE length(value) > 1e6");
    db.close();
    expect(sizes.map((size) => Math.round(size / 1.5e6))).toEqual(Array(8).fill(1));
    isMended = true;
    expect((await run(all, undefined, { journal })).map((bytes) => bytes[0])).toEqual(upTo(9));
  });

  it("keeps no trace of state, such as a session's cookies, once the run is done", async () => {
    const { journal } = workspace();
    const login = stateful(
      "login",
      () => ({ token: "" }),
      (state, n: number) => void (state.token = `hunter${n}`),
    );
    await run(
      flow("all").mapJoin(() => upTo(200), login),
      undefined,
      { journal },
    );
    expect(readFileSync(journal).includes("hunter")).toBe(false);
  });

  it("warns once of a large state that it stores again and again", async () => {
    const lines: string[] = [];
    const observer = { onLog: ({ node, message }: any) => void lines.push(`${node}: ${message}`) };
    const hoard = stateful(
      "hoard",
      () => ({ bytes: Buffer.alloc(60_000) }),
      (_, n: number) => n,
    );
    await run(
      flow("all").mapJoin(() => upTo(1100), hoard),
      undefined,
      { journal: workspace().journal, observer },
    );
    expect(lines).toEqual([expect.stringMatching(/^all\/hoard: its state is 60 KB/)]);
  });

  it("gives back the space of a backlog, of states and of keys", async () => {
    const { journal } = workspace();
    const keys = upTo(2000).map((n) => String(n).padEnd(500));
    const page: any = flow<string>("page")
      .step(
        stateful(
          "visits",
          () => ({ count: 0 }),
          (state, key: string) => (state.count++, key),
          { key: (key) => key },
        ),
      )
      .mapDispatch(
        (key) => (key === "start" ? keys : []),
        () => page,
      );
    const crawl = flow("crawl").gather(() => ["start"], page, { distinctBy: (key: any) => key, into: count() });
    expect(await run(crawl, undefined, { journal })).toBe(2001);
    expect(statSync(journal).size).toBeLessThan(64 * 1024);
  });
});

describe("the lock", () => {
  it("refuses a second run in the same process, under any name, and lets the first finish", async () => {
    const { journal, file } = workspace();
    const held = await heldRun(journal);
    symlinkSync(journal, file("link.db"));
    for (const options of [{ journal }, { journal, fresh: true }, { journal: file("link.db") }]) {
      await expect(run(double, 1, options)).rejects.toMatchObject({ code: "JOURNAL_LOCKED" });
    }
    // Closing a descriptor drops a process's locks on that file, so the refusals might have.
    const other = spawnSync(process.execPath, [fixture("held.js"), journal], { encoding: "utf8", input: "" });
    expect(other.stderr).toContain("JOURNAL_LOCKED");
    expect(await held.finish()).toBe(2);
  });

  it.runIf(process.platform === "linux")(
    "holds when the run reads its own folder, which drops POSIX locks",
    async () => {
      const { folder, journal } = workspace();
      const held = await heldRun(journal);
      filesIn(folder);
      const stderrOf = (...args: string[]) => spawnSync(process.execPath, args, { encoding: "utf8", input: "" }).stderr;
      expect(stderrOf(fixture("held.js"), journal)).toContain("is in use by another run");
      expect(stderrOf(CLI, "status", journal)).toContain("Keep the journal out of the folders that the flow reads");
      expect(await held.finish()).toBe(2);
      expect(readdirSync(folder)).toEqual(["run.db"]);
    },
  );

  it.runIf(process.platform === "linux")(
    "stops, with every commit kept, if another program then deletes its log",
    async () => {
      const { folder, journal } = workspace();
      const look = `const db = new (require("@photostructure/sqlite").DatabaseSync)(process.argv[1]);
      db.exec("SELECT * FROM meta"); db.close()`;
      const calls: number[] = [];
      const note = (n: number) => {
        if (calls.push(n) !== 3) return n;
        filesIn(folder);
        spawnSync(process.execPath, ["-e", look, journal]);
        return n;
      };
      const job = flow("job").mapJoin(() => [0, 1, 2, 3, 4], flow<number>("item").step("note", note), {
        concurrency: 1,
      });
      await expect(run(job, undefined, { journal })).rejects.toThrow("run.db-wal has been deleted");
      expect(await run(job, undefined, { journal })).toEqual([0, 1, 2, 3, 4]);
      expect(calls).toEqual([0, 1, 2, 3, 4]);
    },
  );

  describe.runIf(process.platform === "linux")("seen from another container", () => {
    const node = (...args: string[]) => launch(".", process.execPath, args).ended;
    const MOVE = "UPDATE holder SET namespace = 'elsewhere'";

    it("holds when the run has dropped its POSIX locks", async () => {
      const { folder, journal } = workspace();
      const held = await heldRun(journal);
      filesIn(folder);
      // Within this process, SQLite itself still upholds the lock.
      await node(
        "-e",
        `new (require("@photostructure/sqlite").DatabaseSync)(process.argv[1]).exec("${MOVE}")`,
        `${journal}-lock`,
      );
      expect(readFileSync(`${journal}-lock`, "latin1")).toContain("elsewhere");
      expect((await node(CLI, "status", journal)).stderr).toContain("Keep the journal out of the folders");
      expect(await held.finish()).toBe(2);
    });

    it("is free once its holder has been killed", async () => {
      const { journal } = workspace();
      await (await heldProcess(journal)).kill();
      execute(`${journal}-lock`, MOVE);
      expect(await run(double, 1, { journal })).toBe(2);
    });
  });

  it("leaves alone a database that happens to have the name of its file", async () => {
    const { journal } = workspace();
    execute(`${journal}-lock`, "CREATE TABLE mine (x)");
    const before = readFileSync(`${journal}-lock`);
    expect(await run(double, 1, { journal })).toBe(2);
    expect(readFileSync(`${journal}-lock`)).toEqual(before);
  });

  it("holds against another process, and dies with it", async () => {
    const { journal } = workspace();
    const other = await heldProcess(journal);
    await expect(run(double, 1, { journal })).rejects.toMatchObject({ code: "JOURNAL_LOCKED" });
    await other.kill();
    expect(await run(double, 1, { journal })).toBe(2);
  });
});

describe("a refusal changes nothing", () => {
  async function expectRefusal(folder: string, attempt: () => Promise<unknown>, error: object) {
    // The -shm file is an index that SQLite rebuilds, and the -lock file names a process.
    const lasting = () => filesIn(folder, (name) => !/-(shm|lock)$/.test(name));
    const before = lasting();
    await expect(attempt()).rejects.toMatchObject(error);
    const after = lasting();
    expect([...after.keys()]).toEqual([...before.keys()]);
    for (const [name, bytes] of before) expect(after.get(name)!.equals(bytes), name).toBe(true);
  }

  const foreignDatabase = (mode: string) => (path: string) =>
    execute(path, `PRAGMA journal_mode = ${mode}; CREATE TABLE meta (x)`);

  it.each([
    ["text", (path: string) => writeFileSync(path, "name,city\n".repeat(500))],
    ["a short note", (path: string) => writeFileSync(path, "keep me")],
    ["one byte", (path: string) => writeFileSync(path, "x")],
    ["another program's database", foreignDatabase("DELETE")],
    ["another program's database with a log", foreignDatabase("WAL")],
  ])("for %s, even with fresh", async (_, make) => {
    const { folder, journal } = workspace();
    make(journal);
    for (const fresh of [false, true]) {
      await expectRefusal(
        folder,
        () => run(double, 1, { journal, fresh }),
        invalid(/run\.db is not a Millrace journal/),
      );
    }
    expect(readdirSync(folder)).toEqual(["run.db"]);
  });

  it("for a folder, or a path beneath a file", async () => {
    const { folder, file } = workspace();
    await expect(run(double, 1, { journal: folder, fresh: true })).rejects.toMatchObject(invalid(/is not a Millrace/));
    writeFileSync(file("plain"), "");
    await expectRefusal(folder, () => run(double, 1, { journal: file("plain/run.db") }), { code: "JOURNAL_FAILED" });
  });

  it("for a name that SQLite's driver would trim", async () => {
    const { folder, journal } = workspace();
    await expectRefusal(folder, () => run(double, 1, { journal: `${journal} ` }), { code: "INVALID_OPTION" });
  });

  it("for a newer format", async () => {
    const { folder, journal } = workspace();
    await run(double, 1, { journal });
    execute(journal, "PRAGMA user_version = 3");
    await expectRefusal(folder, () => run(double, 1, { journal }), invalid(/has format 3.*Upgrade Millrace/));
  });

  it.each(["finished", "killed"])("for another input or structure than that of a %s run", async (state) => {
    const { folder, journal } = workspace();
    await (state === "finished" ? run(double, 1, { journal }) : (await heldProcess(journal)).kill());
    const mismatch = (text: string) => ({ code: "JOURNAL_MISMATCH", message: expect.stringContaining(text) });
    await expectRefusal(folder, () => run(double, 5, { journal }), mismatch("another input: 1, not 5"));
    await expectRefusal(
      folder,
      () => run(flow<number>("double").step("other", String), 1, { journal }),
      mismatch("double/other was added"),
    );
    expect(await run(double, 1, { journal })).toBe(2);
    expect(await run(double, 5, { journal, fresh: true })).toBe(10);
  });

  it("for an input that cannot be stored, even with fresh", async () => {
    const { folder, journal } = workspace();
    const refused = () => run(double, { callback() {} } as any, { journal, fresh: true });
    const error = { code: "NOT_SERIALIZABLE", message: expect.stringContaining("input.callback") };
    await expectRefusal(folder, refused, error);
    await run(double, 1, { journal });
    await expectRefusal(folder, refused, error);
  });

  it("for a damaged journal, which never gives a wrong result", async () => {
    const { folder, journal } = workspace();
    let broken = true;
    const tally = stateful(
      "tally",
      () => ({ seen: "" }),
      (state, _n: number) => (state.seen += "x"),
      { key: (n) => n % 50 },
    );
    const item = flow<number>("item")
      .step("check", (n) => (broken && n === 300 ? Promise.reject(new Error()) : n))
      .step(tally);
    const job = flow("job")
      .gather(() => upTo(400), item, { distinctBy: (n) => n })
      .step("sort", (all) => all.sort());
    const resume = () => run(job, undefined, { journal });
    await expect(resume()).rejects.toMatchObject({ code: "STEP_FAILED" });
    broken = false;
    const whole = readFileSync(journal);
    const expected = await resume();

    const used = upTo(whole.length).filter((at) => whole[at] !== 0);
    const damage = fc.oneof(
      {
        weight: 6,
        arbitrary: fc.tuple(fc.nat(used.length - 1), fc.nat(7)).map(
          ([n, bit]) =>
            (bytes: Buffer) => ((bytes[used[n]] ^= 1 << bit), bytes),
        ),
      },
      fc
        .integer({ min: 1, max: whole.length / 4096 - 1 })
        .map((page) => (bytes: Buffer) => bytes.fill(0, page * 4096, (page + 1) * 4096)),
      fc.integer({ min: 512, max: whole.length - 1 }).map((length) => (bytes: Buffer) => bytes.subarray(0, length)),
    );
    let refusals = 0;
    for (const harm of fc.sample(fc.noBias(damage), { seed: 1, numRuns: Number(process.env.DAMAGE_RUNS ?? 80) })) {
      const harmed = harm(Buffer.from(whole));
      restore(folder, new Map([["run.db", harmed]]));
      const outcome = await resume().catch((error) => error);
      if (!(outcome instanceof Error)) expect(outcome).toEqual(expected);
      else {
        expect(outcome).toMatchObject(invalid(/is damaged|is not a Millrace journal|has format/));
        expect(readFileSync(journal).equals(harmed)).toBe(true);
        refusals++;
      }
    }
    expect(refusals).toBeGreaterThan(40);

    restore(folder, new Map([["run.db", whole.subarray(0, 6000)]]));
    expect(await run(double, 1, { journal, fresh: true })).toBe(2);
  });
});

describe("a machine that cannot keep a journal", () => {
  it.skipIf(process.platform === "win32")("stops the run when the disk is full, and resumes once it is not", () => {
    const { journal } = workspace();
    const args = [CLI, "run", fixture("bulky.js"), "--journal", journal];
    const limited = spawnSync("sh", ["-c", 'ulimit -f 1000; exec "$@"', "sh", process.execPath, ...args], {
      encoding: "utf8",
    });
    expect(limited.stderr).toMatch(/run\.db could not be written.*free some space, and resume/s);
    expect(limited.status).toBe(1);
    expect(JSON.parse(execFileSync(process.execPath, args, { encoding: "utf8", stdio: "pipe" }))).toEqual({
      results: 2000,
      failures: 0,
    });
  });
});
