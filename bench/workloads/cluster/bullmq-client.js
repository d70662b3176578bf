import { Queue, QueueEvents } from "bullmq";
import { Redis } from "ioredis";
import { buffers, items, rows } from "./items.js";

const same = (value) => value;
const KINDS = {
  small: { source: items, bulk: 1000, toData: same, numberOf: same },
  numbers: { source: items, bulk: 1000, toData: ({ id }) => ({ id }), numberOf: same },
  rows: { source: rows, bulk: 100, toData: same, numberOf: (row) => row.column3 },
  buffers: {
    source: buffers,
    bulk: 2,
    toData: (bytes) => bytes.toString("base64"),
    numberOf: (text) => Buffer.from(text, "base64").at(-1),
  },
};

/** A job an item, added in bulk, with results read from the event stream. */
export async function connect(url, kind) {
  const { source, bulk, toData, numberOf } = KINDS[kind];
  const connection = new Redis(url, { maxRetriesPerRequest: null });
  const queue = new Queue("items", { connection, streams: { events: { maxLen: 100 * bulk } } });
  // Given as "$", the position would be fixed only by the first read, and a quick result could be missed.
  const events = new QueueEvents("items", { connection, lastEventId: await lastEventOf(connection) });
  const sumOf = (count) =>
    new Promise((resolve, reject) => {
      const pending = source({ count });
      let sum = 0;
      let done = 0;
      const addSome = () => {
        const jobs = [];
        for (let next; jobs.length < bulk && !(next = pending.next()).done;) {
          jobs.push({ name: kind, data: toData(next.value), opts: { removeOnComplete: true } });
        }
        if (jobs.length > 0) queue.addBulk(jobs).catch(reject);
      };
      events.removeAllListeners("completed").on("completed", ({ returnvalue }) => {
        sum += numberOf(returnvalue);
        if (++done === count) resolve(sum);
        else if (done % bulk === 0) addSome();
      });
      for (let bulks = 0; bulks < 4; bulks++) addSome();
    });
  return { sumOf, close: () => Promise.all([events.close(), queue.close()]).then(() => connection.disconnect()) };
}

async function lastEventOf(connection) {
  const [last] = await connection.xrevrange("bull:items:events", "+", "-", "COUNT", 1);
  return last?.[0] ?? "0";
}
