import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { start, type RunOptions } from "millrace";
import { crashesOf, filesIn, quiet, restore, upTo, workspace, type Files } from "../journal/support.js";
import { calls } from "./fixtures/jobs.js";

export interface Call {
  readonly name: string;
  readonly value: number;
  readonly id: string;
}

/** A folder with a journal and an input, for the flows of fixtures/jobs.js. */
export function jobIn(length = 8, shared: RunOptions = {}) {
  const { folder, journal, file } = workspace();
  writeFileSync(file("in.csv"), ["n", ...upTo(length)].join("\n"));
  let last: ReturnType<typeof start>;
  const job = {
    folder,
    journal,
    file,
    setBad: (...bad: number[]) => writeFileSync(file("bad.json"), JSON.stringify(bad)),
    lines: (name: string) =>
      existsSync(file(name)) ? readFileSync(file(name), "utf8").split(/\r?\n/).slice(0, -1) : [],
    files: () => filesIn(folder),
    /** The calls of the last run. */
    calls: calls as Call[],
    run(flow: any, options: RunOptions = {}, input: object = {}): Promise<any> {
      calls.length = 0;
      const all = { journal, threads: 0, observer: quiet, ...shared, ...options };
      return (last = start(flow, { folder, length, ...input }, all)).done;
    },
    itemsFailed: () => last.stats().nodes.reduce((sum, { items }) => sum + (items?.failed ?? 0), 0),
    /**
     * Does the work unbroken, and again from a crash after each of its commits. `check` gets each outcome, with the
     * calls that were made before the crash's commit and those made after it. The folder is left as the unbroken run left it.
     */
    async everyCrash(
      work: () => Promise<any>,
      check: (outcome: any, calls: { before: Call[]; after: Call[] }) => unknown,
    ) {
      const attempt = () => work().catch((error) => error);
      const { settled, crashes } = await crashesOf(folder, attempt, () => [...job.calls]);
      const atEnd = filesIn(folder);
      const all = [...job.calls];
      await check((settled as PromiseFulfilledResult<unknown>).value, { before: [], after: all });
      for (const [n, { files, note }] of crashes.entries()) {
        restore(folder, files);
        try {
          await check(await attempt(), { before: note, after: [...job.calls] });
        } catch (error: any) {
          error.message = `after commit ${n + 1} of ${crashes.length}: ${error.message}`;
          throw error;
        }
      }
      restore(folder, atEnd);
      return all;
    },
  };
  job.setBad();
  return job;
}

/** For comparing, which the test runner does slowly with bytes. */
export const asText = (files: Files) => [...files].map(([name, bytes]) => `${name} ${bytes.toString("base64")}`);

export const textOf = ({ name, value }: Call) => `${name} ${value}`;
