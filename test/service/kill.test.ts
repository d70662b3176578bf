import { describe, expect, it } from "vitest";
import { launch } from "../cli/support.js";
import { fixture, site, until } from "./support.js";

const KILLS = Number(process.env.MILLRACE_KILLS ?? 4);
const SHOP = fixture("shop.js");

/** Takes every flow to its end, and checks it against what earlier processes had asked for, and had been told. */
async function audit(folder: string, journal: string, printed: string) {
  const lines = new Set(printed.split("\n"));
  const { stdout, stderr } = await launch(folder, process.execPath, [SHOP, journal, "last"]).ended;
  expect(stderr).toBe("");
  const flows = new Map<string, any>(JSON.parse(stdout).map((status: any) => [status.id, status]));
  const confirmed = [...printed.matchAll(/^confirmed (\S+) start$/gm)].map(([, id]) => id);
  expect(confirmed.filter((id) => !flows.has(id))).toEqual([]);
  for (const [id, { state, result }] of flows) {
    const outcomes = (what: string, yes: string, no: string) =>
      lines.has(`confirmed ${id} ${what}`) ? [yes] : lines.has(`asked ${id} ${what}`) ? [yes, no] : [no];
    expect(outcomes("cancel", "cancelled", "done"), id).toContain(state);
    if (state !== "done") continue;
    for (const part of ["first", "second"]) expect(outcomes(part, `${id} ${part}`, "missing")).toContain(result[part]);
    expect([result.starts, result.lines, result.third], id).toEqual([1, [1, 1, 1], "TIMEOUT"]);
    expect(result.woke).toBeGreaterThanOrEqual(result.due);
  }
  return confirmed.length;
}

describe.skipIf(process.platform === "win32")(
  "each start, signal and cancel that was confirmed takes effect once",
  () => {
    it(`through ${KILLS} kills, and no timer is early or lost`, { timeout: 60_000 + KILLS * 3000 }, async () => {
      const { folder, journal } = site();
      let printed = "";
      for (let life = 0; life < KILLS; life++) {
        const { child, ended } = launch(folder, process.execPath, [SHOP, journal, `${life}`]);
        let heard = 0;
        child.stdout.on(
          "data",
          (text) => (heard += text.length) > ((life * 7919) % 9000) + 400 && child.kill("SIGKILL"),
        );
        await until(() => child.signalCode ?? child.exitCode);
        const { stdout, stderr } = await ended;
        expect([child.signalCode, stderr, /^refused.*/m.exec(stdout)]).toEqual(["SIGKILL", "", null]);
        printed += stdout;
      }
      const starts = await audit(folder, journal, printed);
      if (process.env.MILLRACE_KILLS) console.log(`${starts} confirmed starts`);
      expect(starts).toBeGreaterThan(KILLS);
    });

    it.each([600, 900])("when the disk fills up, at %i blocks", async (blocks) => {
      const { folder, journal } = site();
      const limited = ["-c", `ulimit -f ${blocks}; exec "$@"`, "sh", process.execPath, SHOP, journal, "full", "500"];
      const { stdout } = await launch(folder, "sh", limited).ended;
      expect(stdout.match(/^refused .*/gm)).toEqual(Array(4).fill("refused JOURNAL_FAILED"));
      expect(stdout).toMatch(/^closed .*free some space/m);
      expect(await audit(folder, journal, stdout)).toBeGreaterThan(0);
    });
  },
);
