// Each job checks its own totals. `round` numbers the rounds, so that no two work on the same ids.
import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { serve, start } from "../../../dist/index.js";
import { cached, isBad, order, scaled, whole } from "./features.js";
import soak, { fails, isFiltered, valueOf } from "./flow.js";

const SIZE = 20_000;
const ORDERS = 500;
const OVERLAPPING = 8;
const FEATURES = new URL("./features.js", import.meta.url);

export const totals = { items: 0, failures: 0, cancellations: 0, deaths: 0 };
const observer = { onLog: ({ message }) => void (totals.deaths += message.startsWith("A worker")) };

const idsOf = (round, length = SIZE) => Array.from({ length }, (_, n) => round * length + n);

/** What a join gives if it adds up `value` and counts the failures. */
function outcomeOf(ids, isFailing, value) {
  const good = ids.filter((id) => !isFailing(id));
  totals.items += ids.length;
  totals.failures += ids.length - good.length;
  return { results: good.reduce((sum, id) => sum + value(id), 0), failures: ids.length - good.length };
}

/** Every third round has a journal. */
const journalOf = (round, folder, name) => (round % 3 === 0 ? join(folder, `${name}.db`) : undefined);

/** A cancelled job is resumed if it has a journal, and otherwise starts again. Gives the handle of the run that ended. */
async function despiteCancelling(job, input, options, cancellations = 2) {
  for (let fresh = true; ; cancellations--, fresh = false) {
    const handle = start(job, input, { ...options, fresh, observer });
    const timer = cancellations > 0 ? setTimeout(() => handle.cancel(), Math.random() * 500) : undefined;
    try {
      return { result: await handle.done, items: handle.stats().nodes[0].items };
    } catch (error) {
      if (error.code !== "CANCELLED") throw error;
      totals.cancellations++;
    } finally {
      clearTimeout(timer);
    }
  }
}

async function everyKindOfStep(round, folder) {
  const module = new URL("./flow.js", import.meta.url);
  const options = { module, journal: journalOf(round, folder, "steps"), threads: round % 3 === 1 ? 0 : 2 };
  const input = { first: round * SIZE, size: SIZE, deathRate: 1 / SIZE };
  const { result, items } = await despiteCancelling(soak, input, options);
  const wanted = idsOf(round).filter((id) => !isFiltered(id));
  assert.deepEqual(result, outcomeOf(wanted, fails, valueOf));
  assert.deepEqual([items.read, items.collected + items.filtered + items.failed], [SIZE, SIZE]);
}

async function cacheAndDistinct(round, folder) {
  const cache = join(folder, "cache.db");
  if (round % 10 === 0) rmSync(cache, { force: true });
  const input = { first: round * SIZE, size: SIZE };
  const { result } = await despiteCancelling(cached, input, { cache, journal: journalOf(round, folder, "cached") });
  const { results, failures } = outcomeOf(idsOf(round), isBad, (id) => id * 3);
  assert.deepEqual([result.results.values, result.failures], [results, failures]);
  assert.deepEqual((await despiteCancelling(cached, input, { cache })).result, result);
}

async function joinThatTravelsWhole(round, folder) {
  const [file, ids] = [join(folder, "rows.csv"), idsOf(round, 5 * SIZE)];
  writeFileSync(file, `id,deathRate\n${ids.map((id) => `${id},${0.5 / ids.length}\n`).join("")}`);
  const options = { module: FEATURES, threads: 2, journal: journalOf(round, folder, "whole") };
  const { result } = await despiteCancelling(whole, { file }, options);
  assert.deepEqual(
    result,
    outcomeOf(ids, isBad, (id) => id * 3),
  );
}

/** Every other run is cancelled once, beside runs that go on. */
async function overlappingRuns() {
  const size = SIZE / OVERLAPPING;
  const runs = idsOf(1, OVERLAPPING).map(async (factor) => {
    const input = { size, factor, deathRate: 0.5 / SIZE };
    const { result } = await despiteCancelling(scaled, input, { module: FEATURES, threads: 2 }, factor % 2);
    assert.equal(result, (factor * size * (size - 1)) / 2);
  });
  await Promise.all(runs);
  totals.items += SIZE;
}

/** Orders that wait outlive a restart. Some are approved before it, some after it, and some are cancelled. */
async function servedFlows(round, folder) {
  const open = () => serve(order, { journal: join(folder, "orders.db"), keepMs: 120_000, observer });
  const ids = idsOf(round, ORDERS);
  const isCancelled = (id) => id % 10 === 5;
  const forEach = (isChosen, act) => Promise.all(ids.filter((id) => !isBad(id) && isChosen(id)).map(act));
  const approve = (id) => service.signal(`${id}`, "approval", id % 7);

  let service = await open();
  await Promise.all(ids.map((id) => service.start({ id }, { id: `${id}` })));
  await forEach((id) => id % 2 === 0, approve);
  await service.close();

  service = await open();
  await forEach(isCancelled, (id) => (totals.cancellations++, service.cancel(`${id}`)));
  await forEach((id) => id % 2 === 1 && !isCancelled(id), approve);
  const results = await Promise.all(
    ids.map((id) => service.result(`${id}`).catch(() => service.get(`${id}`).then(({ state }) => state))),
  );
  await service.close();
  assert.deepEqual(
    results,
    ids.map((id) => (isBad(id) ? "failed" : isCancelled(id) ? "cancelled" : id * 3 + (id % 7))),
  );
  totals.items += ORDERS;
}

export const JOBS = [everyKindOfStep, cacheAndDistinct, joinThatTravelsWhole, overlappingRuns, servedFlows];
