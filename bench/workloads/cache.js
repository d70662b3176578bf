// A cached step against the cache that one would write by hand. The step is cheap, so the cache is all that is timed.
import { hash } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { sized } from "./support/size.js";

const ROWS = sized(1_000_000);
const BATCH = 10_000;
const WORDS = "the order came late and the box was wet so please send another one soon".split(" ");

/** Each has a row for every number, and a step whose result has a numeric `score`. */
const SHAPES = {
  flat: {
    row: (n) => ({ id: n, name: `Customer ${n}`, city: `City ${n % 97}`, amount: (n * 7) % 1000 }),
    step: (row) => ({ label: row.city, score: row.amount + 1 }),
  },
  text: {
    row: (n) => `Ticket ${n}: ${WORDS.slice(n % 7).join(" ")}`,
    step: (text) => ({ score: text.length }),
  },
  nested: {
    row: (n) => ({ order: `A${n}`, to: { zip: `${10000 + (n % 89999)}`, fast: n % 3 === 0 }, items: [n % 5, n % 11] }),
    step: ({ to, items }) => ({ score: items[0] + items[1], route: { hub: to.zip.slice(0, 2), days: [1, 3] } }),
  },
};

/** A prime stride visits every row once, with no two neighbours together. */
const rowsOf = (shape, count, stride = 1) => Array.from({ length: count }, (_, n) => shape.row((n * stride) % count));

async function millrace({ step }) {
  const { flow, reduce, run } = await import("millrace");
  const add = (sum, { score }) => sum + score;
  const all = flow("all").mapJoin((rows) => rows, flow("row").step("score", step, { cache: true }), {
    into: reduce(() => 0, add),
  });
  return (rows, file) => run(all, rows, { cache: file });
}

async function byHand({ step }) {
  const { default: Database } = await import("better-sqlite3");
  return (rows, file) => {
    const db = new Database(file);
    db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -131072;
      CREATE TABLE IF NOT EXISTS cache (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID; BEGIN`);
    const get = db.prepare("SELECT value FROM cache WHERE key = ?").pluck();
    const set = db.prepare("INSERT INTO cache VALUES (?, ?)");
    let sum = 0;
    for (let index = 0; index < rows.length; index++) {
      const key = hash("sha256", JSON.stringify(rows[index]), "base64").slice(0, 22);
      const stored = get.get(key);
      const result = stored === undefined ? step(rows[index]) : JSON.parse(stored);
      if (stored === undefined) set.run(key, JSON.stringify(result));
      sum += result.score;
      if (index % BATCH === BATCH - 1) db.exec("COMMIT; BEGIN");
    }
    db.exec("COMMIT");
    db.close();
    return sum;
  };
}

const sumOf = (shape, rows) => rows.reduce((sum, row) => sum + shape.step(row).score, 0);

/** Three jobs on one file, each timed: on an empty cache, again, and in another order. Each gives its error in the sum. */
const threeJobs =
  (prepare, shape, count) =>
  async ({ dir }) => {
    const file = join(dir, `${process.pid}.db`);
    const remove = () => rmSync(file, { force: true });
    const runOn = await prepare(shape);
    const rows = rowsOf(shape, count);
    const jobs = { missesTime: rows, hitsTime: rows, shuffledTime: rowsOf(shape, count, 245_489) };
    const truth = sumOf(shape, rows);
    async function run() {
      const [times, errors] = [{}, []];
      for (const [metric, input] of Object.entries(jobs)) {
        const started = performance.now();
        errors.push((await runOn(input, file)) - truth);
        times[metric] = performance.now() - started;
      }
      return { times, errors };
    }
    return { before: remove, run, metrics: ({ times }) => times, result: ({ errors }) => errors, close: remove };
  };

const TARGETS = [
  { metric: "hitsTime", label: "hits", better: 1.3 },
  { metric: "missesTime", label: "misses", better: 2 },
  { metric: "shuffledTime", label: "hits, shuffled", better: 1 },
];

const cases = Object.entries(SHAPES).map(([name, shape]) => ({
  name: `cache-rows-${name}`,
  group: "cache-rows",
  title: `1M ${name} rows through a cached step: all misses, all hits, and all hits in another order`,
  expected: [0, 0, 0],
  targets: [...TARGETS, ...TARGETS.map(({ metric }) => ({ metric, within: 10, against: "baseline a tenth" }))],
  sides: {
    millrace: threeJobs(millrace, shape, ROWS),
    "baseline a tenth": threeJobs(millrace, shape, ROWS / 10),
    "sqlite by hand": threeJobs(byHand, shape, ROWS),
  },
}));

const smallRun = {
  name: "cache-small-run",
  title: "100 rows on a cache of 1M",
  expected: () => sumOf(SHAPES.flat, rowsOf(SHAPES.flat, 100)),
  targets: [{ atMost: 50 }],
  sides: {
    async millrace({ dir }) {
      const [file, rows] = [join(dir, "cache.db"), rowsOf(SHAPES.flat, 100)];
      const runOn = await millrace(SHAPES.flat);
      await runOn(rowsOf(SHAPES.flat, ROWS), file);
      return () => runOn(rows, file);
    },
  },
};

export default [...cases, smallRun];
