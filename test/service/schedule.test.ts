import { flow } from "millrace";
import { describe, expect, it } from "vitest";
import { failureOf, gate, HOUR, site, stopClock, until } from "./support.js";

const report = flow<any>("report").step("at", () => new Date(Date.now()).toISOString());
const short = (time: string) => time.slice(5, 16);

/** Serves a schedule at each of these times, and gives the due time of each flow, with the time at which it ran. */
async function flowsOf(options: object, times: (string | number)[], served = report) {
  const { deploy } = site();
  const setClock = stopClock();
  let service: any;
  for (const time of times) {
    await service?.close();
    setClock(time);
    service = await deploy(served, options);
    // What is due starts within a commit or two.
    for (let look = 0; look < 3; look++)
      await Promise.all((await service.list()).map(({ id }: any) => service.result(id)));
  }
  const list: any[] = await service.list();
  return Promise.all(
    list.map(async ({ id }) => [short(id.replace("scheduled ", "")), short(await service.result(id))]),
  );
}

const halfHours = (from: string, count: number) =>
  Array.from({ length: count }, (_, n) => Date.parse(from) + (n * HOUR) / 2);
const onTime = (...times: string[]) => times.map((time) => [time, time]);

describe("a schedule", () => {
  // In New York in 2027, 02:00 to 03:00 is left out on 14 March (at 07:00Z), and 01:00 to 02:00 is repeated on 7 November.
  it.each([
    ["in the hour that is left out runs as that ends", "30 2 * * *", "2027-03-14T06:00Z", ["03-14T07:00"]],
    ["after it keeps to the local time", "0 4 * * *", "2027-03-14T06:30Z", ["03-14T08:00"]],
    ["in the hour that is repeated runs once", "30 1 * * *", "2027-11-07T04:30Z", ["11-07T05:30"]],
    ["of every hour runs in both", "0 * * * *", "2027-11-07T04:30Z", ["11-07T05:00", "11-07T06:00", "11-07T07:00"]],
  ])("%s", async (_, every, from, expected) => {
    expect(await flowsOf({ every, timezone: "America/New_York" }, halfHours(from, 7))).toEqual(onTime(...expected));
  });

  const nightly = { every: "0 3 * * *", timezone: "UTC" };

  it("starts one flow for all that were missed, and none for the time before it began", async () => {
    const times = ["2027-01-01T12:00Z", "2027-01-05T12:00Z", "2027-01-05T13:00Z", "2027-01-06T03:00Z"];
    expect(await flowsOf(nightly, times)).toEqual([["01-02T03:00", "01-05T12:00"], ...onTime("01-06T03:00")]);
  });

  it("repeats nothing when the clock is set back, though the flow has expired", async () => {
    const ran: Date[] = [];
    const { deploy } = site();
    const setClock = stopClock("2027-01-01T02:00Z");
    const options = { ...nightly, keepMs: 0, input: (dueAt: Date) => dueAt };
    const served = flow<Date>("f").step("note", (dueAt) => ran.push(dueAt));
    let service = await deploy(served, options);
    setClock("2027-01-01T03:00Z");
    await until(async () => ran.length === 1 && (await service.list()).length === 0);
    for (const time of ["2027-01-01T02:00Z", "2027-01-01T03:00Z", "2027-01-02T03:00Z"]) {
      setClock(time);
      service = await deploy(served, options);
      await service.list();
    }
    await until(() => ran.length > 1);
    expect(ran).toEqual([new Date("2027-01-01T03:00Z"), new Date("2027-01-02T03:00Z")]);
  });

  it("never has two flows open, across a restart too, and goes on after one that fails", async () => {
    const { deploy } = site();
    const setClock = stopClock("2027-01-01T02:00Z");
    const held = gate();
    const served = flow("f")
      .waitFor("go", { timeoutMs: 50 * HOUR })
      .step("x", held.step);
    await deploy(served, nightly);
    const states = async (day: number) => {
      setClock(`2027-01-0${day}T03:00Z`);
      const service = await deploy(served, nightly);
      await until(async () => Number((await service.list()).at(-1)?.waits[0]?.until) > Date.now());
      return (await service.list()).map(({ state }) => state);
    };
    expect([await states(1), await states(3), await states(4)]).toEqual([
      ["waiting"],
      ["waiting"],
      ["failed", "waiting"],
    ]);
  });

  it("loses one due time to a bad input, and says so", async () => {
    const { deploy } = site();
    const setClock = stopClock("2027-01-01T02:00Z");
    const logs: string[] = [];
    const input = (dueAt: Date) => (dueAt.getUTCDate() === 1 ? Promise.reject(new Error("no rates")) : 1);
    const service = await deploy(report, {
      ...nightly,
      input,
      observer: { onLog: ({ level, message }) => void (level === "error" && logs.push(message)) },
    });
    setClock("2027-01-01T03:00Z");
    await until(() => logs.length > 0);
    setClock("2027-01-02T03:00Z");
    await until(() => service.get("scheduled 2027-01-02T03:00:00.000Z"));
    expect(logs).toEqual(["scheduled 2027-01-01T03:00:00.000Z did not start: no rates"]);
  });

  it.each([{ every: "daily" }, { every: "0 0 30 2 *" }, { every: "0 3 * * *", timezone: "Mars/Base" }])(
    "refuses %o",
    async (options) => {
      expect((await failureOf(site().deploy(report, options))).message).toContain("is no schedule");
    },
  );
});
