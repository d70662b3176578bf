import { execFileSync } from "node:child_process";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { afterAll, beforeAll, beforeEach, describe, expect, it } from "vitest";
import { freePort, millrace, until } from "../cluster/support.js";
import { useFolder } from "./support.js";

const VERSIONS = "/usr/lib/postgresql";
const programs = (existsSync(VERSIONS) ? readdirSync(VERSIONS) : [])
  .map((version) => join(VERSIONS, version, "bin"))
  .find((folder) => existsSync(join(folder, "initdb")));
const ROWS = 30_000;
const file = useFolder();

describe.skipIf(!programs)("examples/postgres-sync.ts, with Debian's postgresql", () => {
  let [data, url] = ["", ""];
  let owner: { uid?: number; gid?: number } = {};
  let database: pg.Client;
  const call = (program: string, ...args: string[]) =>
    execFileSync(join(programs!, program), ["-D", data, ...args], { ...owner, cwd: data, stdio: "ignore" });
  const countOf = async (rows: string) => Number((await database.query(`SELECT count(*) FROM ${rows}`)).rows[0].count);
  const sync = () =>
    millrace(["run", "examples/postgres-sync.ts", `from=${url}`, `to=${url}`, "--journal", file("sync.db")]);

  beforeAll(async () => {
    data = mkdtempSync(join(tmpdir(), "postgres-"));
    // The server refuses to run as root.
    if (process.getuid!() === 0) {
      const [uid, gid] = ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "nobody"])));
      chownSync(data, uid, gid);
      owner = { uid, gid };
    }
    const port = await freePort();
    call("initdb", "--auth=trust", "--username=test", "--no-sync");
    call("pg_ctl", "start", "-o", `-h 127.0.0.1 -p ${port} -k '' -F`);
    database = new pg.Client((url = `postgres://test@127.0.0.1:${port}/postgres`));
    await database.connect();
    await database.query(`
      CREATE TABLE orders AS SELECT n::bigint * 3 AS id, 'é ' || n AS customer, n * 4 AS cents FROM generate_series(1, ${ROWS}) n;
      ALTER TABLE orders ADD PRIMARY KEY (id);
      CREATE TABLE invoices (order_id bigint, customer text, gross_cents integer);
      CREATE TABLE staged_invoices (job text, n bigint, invoice jsonb, PRIMARY KEY (job, n))`);
  }, 60_000);
  beforeEach(() => database.query("TRUNCATE invoices"));
  afterAll(async () => {
    await database?.end();
    call("pg_ctl", "stop", "-m", "immediate");
    rmSync(data, { recursive: true });
  });

  async function expectEachOnce() {
    const { code, stdout, stderr } = await sync().ended;
    expect([code, stdout.trim()], stderr).toEqual([0, `${ROWS}`]);
    expect(await countOf("invoices")).toBe(ROWS);
    expect(await countOf("(SELECT id, customer, cents / 4 * 5 FROM orders EXCEPT TABLE invoices) missing")).toBe(0);
    expect(await countOf("staged_invoices")).toBe(0);
  }

  /** Kills a run while one of its statements waits for a lock. The statement then goes on without it. */
  async function killWhileWaiting(lock: string) {
    await database.query(`BEGIN; ${lock}`);
    const process = sync();
    await until(async () => (await countOf("pg_locks WHERE NOT granted")) > 0 || !process.isAlive());
    expect((await process.kill()).code, process.heard.stderr).toBeNull();
    await database.query("ROLLBACK");
  }

  it("copies each row once, when killed while it stages rows", async () => {
    await database.query(`
      CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN PERFORM pg_advisory_xact_lock(NEW.n); RETURN NEW; END';
      CREATE TRIGGER pause BEFORE INSERT ON staged_invoices FOR EACH ROW WHEN (NEW.n % 500 = 0) EXECUTE FUNCTION pause()`);
    for (const row of [500, 14_000, 27_500]) await killWhileWaiting(`SELECT pg_advisory_xact_lock(${row})`);
    expect(await countOf("invoices")).toBe(0);
    await expectEachOnce();
  });

  it("copies each row once, when the last statement commits after the kill", async () => {
    await killWhileWaiting("LOCK invoices");
    await until(async () => (await countOf("invoices")) === ROWS);
    await expectEachOnce();
  });

  it("makes its staging table", async () => {
    await database.query("DROP TABLE staged_invoices");
    await expectEachOnce();
  });
});
