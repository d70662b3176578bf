// A cached step against the cache that one would write by hand. The step is cheap, so the cache is all that is timed.
import { hash } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";

const ROWS = 1_000_000;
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

/** `stored` rows are in the cache when `count` rows are run. The result is the difference from the true sum. */
function side(prepare, shape, { stored, count, stride }) {
  return async ({ dir }) => {
    const file = join(dir, `${process.pid}.db`);
    const remove = () => rmSync(file, { force: true });
    const runOn = await prepare(shape);
    if (stored) await runOn(rowsOf(shape, stored), file);
    const rows = rowsOf(shape, count, stride);
    const truth = rows.reduce((sum, row) => sum + shape.step(row).score, 0);
    return {
      before: stored ? undefined : remove,
      run: () => runOn(rows, file),
      result: (sum) => sum - truth,
      close: remove,
    };
  };
}

const KINDS = {
  hits: { title: "all in the cache", better: 1.3, job: (count) => ({ stored: count, count }) },
  misses: { title: "none in the cache", better: 2, job: (count) => ({ count }) },
  shuffled: {
    title: "all in the cache, in another order",
    better: 1,
    job: (count) => ({ stored: count, count, stride: 245_489 }),
  },
};

const cases = Object.entries(KINDS).flatMap(([kind, { title, better, job }]) =>
  Object.entries(SHAPES).map(([name, shape]) => ({
    name: `cache-${kind}-${name}`,
    title: `1M ${name} rows through a cached step, ${title}`,
    per: { count: ROWS, unit: "row" },
    expected: 0,
    targets: [{ better }, { within: 10, against: "baseline a tenth" }],
    sides: {
      millrace: side(millrace, shape, job(ROWS)),
      "baseline a tenth": side(millrace, shape, job(ROWS / 10)),
      "sqlite by hand": side(byHand, shape, job(ROWS)),
    },
  })),
);

export default [
  ...cases,
  {
    name: "cache-small-run",
    title: "100 rows on a cache of 1M",
    expected: 0,
    targets: [{ atMost: 50 }],
    sides: { millrace: side(millrace, SHAPES.flat, { stored: ROWS, count: 100 }) },
  },
];
