import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { gunzipSync, gzipSync } from "node:zlib";
import { start, type FlowError, type RunOptions } from "millrace";
import { afterAll, expect } from "vitest";
import { clusterFor } from "../cluster/shared-cluster.js";
import { hasRedis } from "../cluster/support.js";
import { scratchFolder } from "../conformance/modes.js";
import { upTo } from "../conformance/trial.js";
import { jobOf } from "./fixtures/jobs.js";

export interface Shape {
  readonly child?: string;
  readonly offload: "join" | "steps" | "nowhere";
  readonly catches?: boolean;
  readonly pure?: boolean;
}

export interface Job {
  readonly source: string;
  readonly into: string;
  readonly path?: string;
  readonly rows?: number;
  /** Whether steps, `map`, `schema` and the writer each refuse some rows. */
  readonly faulty?: boolean;
  readonly acts?: readonly { readonly does: string; readonly from: number; readonly to?: number }[];
}

const folder = mkdtempSync(join(tmpdir(), "parts-"));
afterAll(() => rmSync(folder, { recursive: true }));

export const ROWS = 4000;
/** A part is about 96 KiB, so the rows make a dozen. */
const PADDING = "x".repeat(270);

function file(name: string, content: string | Buffer) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const csv = (rows: string[]) => `n,text\n${rows.join("\n")}\n`;
const plainRow = (n: number) => `${n},é${n}${PADDING}`;

function messyRow(n: number) {
  if (n % 7 === 0) return `${n},"a\n""b"",\r\n${n + 1},c\n${PADDING}"`;
  if (n % 53 === 0) return `${n},5" nail ${PADDING}`;
  if (n % 211 === 0) return `${n},one,too many`;
  if (n % 601 === 0) return `${n},"closed" too early`;
  return plainRow(n);
}

const withBlanks = (row: string, n: number) => row + (n % 89 === 1 ? "\n" : n % 233 === 1 ? "\n,\n  " : "");
const jsonRow = (n: number) => (n % 211 === 210 ? `{"n": ${n}, oops}` : JSON.stringify({ n, text: `é${PADDING}` }));
const messy = upTo(ROWS).map(messyRow);

for (const n of upTo(5)) file(`many-${n}.csv`, csv(n === 2 ? [] : messy.slice(n * 800, (n + 1) * 800)));

export const inputs = {
  plain: file("plain.csv", csv(upTo(ROWS).map(plainRow))),
  long: file("long.csv", csv(upTo(5 * ROWS).map(plainRow))),
  messy: file("messy.csv", csv(messy)),
  blanks: file("blanks.csv", csv(messy.map(withBlanks))),
  short: file("short.csv", csv(messy.slice(0, 900).map(withBlanks))),
  gzip: file("messy.csv.gz", gzipSync(csv(messy))),
  many: join(folder, "many-*.csv"),
  jsonl: file("rows.jsonl", upTo(ROWS).map(jsonRow).join("\n")),
  spaced: file("spaced.jsonl", upTo(ROWS).map(jsonRow).join("\n\n")),
  json: file("rows.json", `[${upTo(ROWS).map(jsonRow).join(",\n")}]`),
};

/** Workers tell the flows of one module apart by name. */
const nameOf = ({ child = "steps", offload, catches = true, pure = true }: Shape) =>
  ["job", child, offload, catches, pure].join("_");

/** Writes a module for workers, which exports a job of each of these shapes. */
export function moduleOf(shapes: readonly Shape[], name = nameOf) {
  const jobs = JSON.stringify(new URL("fixtures/jobs.js", import.meta.url));
  const lines = shapes.map((shape, n) => `export const job${n} = jobOf(${JSON.stringify(shape)}, "${name(shape)}");`);
  const path = file(`jobs-${readdirSync(folder).length}.mjs`, `import { jobOf } from ${jobs};\n${lines.join("\n")}`);
  return pathToFileURL(path);
}

/** Where offloaded work can go. */
export const places = [
  { name: "on 1 thread", options: (module: URL) => ({ module, threads: 1, keepThreads: true }) },
  { name: "on 2 threads", options: (module: URL) => ({ module, threads: 2, keepThreads: true }) },
  ...(hasRedis ? [{ name: "on a cluster", options: clusterFor }] : []),
];

function described({ code, node, message, attempts, cause }: FlowError) {
  const { name, code: causeCode, line } = (cause ?? {}) as any;
  return { code, node, message, attempts, cause: { name, code: causeCode, line } };
}

/** Starts a job. `outcome` has all that must be the same wherever it runs. */
export function startJob(shape: Shape, job: Job, options: RunOptions, out = scratchFolder(), name = nameOf(shape)) {
  const trace = join(out, "trace");
  mkdirSync(out, { recursive: true });
  writeFileSync(trace, "");
  const reported: unknown[] = [];
  const observer = { onLog() {}, onFailure: ({ error }: any) => void reported.push(error.message) };
  const handle = start<any, any>(jobOf(shape, name), { ...job, out, trace }, { cache: false, observer, ...options });
  const written = () =>
    readdirSync(out)
      .filter((name) => name.startsWith("out"))
      .map((name) => [name, readFileSync(join(out, name))] as const)
      .map(([name, bytes]) => [
        name,
        (name.endsWith(".gz") ? gunzipSync(bytes) : bytes).toString("latin1").split("\n"),
      ]);
  const outcome = Promise.allSettled([handle.result, handle.done]).then(([settled]) => {
    const value = settled.status === "fulfilled" ? settled.value : undefined;
    const counts = handle.stats().nodes.map(({ node, done, failed, filtered, retries, running, waiting, items }) => {
      return { node, done, failed, filtered, retries, running, waiting, items };
    });
    const all = {
      error: settled.status === "rejected" ? described(settled.reason) : undefined,
      failures: value?.failures?.map(({ input, error }: any) => ({ input, error: described(error) })),
      results: shape.catches === false ? value : value?.results,
      files: written(),
      counts,
      reported: reported.sort(),
    };
    const text = JSON.stringify(all, (_, each) => (each instanceof Map ? [...each] : each));
    return JSON.parse(text.replaceAll(name, "job").replaceAll(out, "")) as Partial<typeof all>;
  });
  return { handle, outcome, events: () => readFileSync(trace, "utf8").split("\n") };
}

export type Outcome = Awaited<ReturnType<typeof startJob>["outcome"]>;

export const inPlace = (shape: Shape, job: Job) => startJob(shape, job, { threads: 0 }).outcome;

/** Names the first difference, since a diff of thousands of rows takes minutes to make. */
export function expectSame(actual: any, expected: any, path = "outcome") {
  if (JSON.stringify(actual) === JSON.stringify(expected)) return;
  if (actual && expected && typeof actual === "object" && JSON.stringify(expected).length > 600) {
    for (const key of Object.keys({ ...expected, ...actual })) expectSame(actual[key], expected[key], `${path}.${key}`);
  }
  expect.fail(`${path} is ${JSON.stringify(actual)?.slice(0, 700)}, not ${JSON.stringify(expected)?.slice(0, 700)}`);
}

/** Whether items travel in bulk depends on how long they took, so on a loaded machine that may need another try. */
export async function untilSeen(event: string, attempt: () => Promise<string[]>) {
  for (let tries = 0; tries < 10; tries++) if ((await attempt()).includes(event)) return;
  expect.fail(`no item was ${event}`);
}
