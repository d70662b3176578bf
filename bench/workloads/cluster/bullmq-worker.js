import { Worker } from "bullmq";
import { Redis } from "ioredis";
import { amend, brighten, price } from "./items.js";

const STEPS = {
  small: price,
  buffers: (text) => brighten(Buffer.from(text, "base64")).toString("base64"),
  rows: amend,
  numbers: ({ id }) => id,
};

const [url, kind] = process.argv.slice(2);
const connection = new Redis(url, { maxRetriesPerRequest: null, enableAutoPipelining: true });
const worker = new Worker("items", async ({ data }) => STEPS[kind](data), { connection, concurrency: 200 });
await worker.waitUntilReady();
console.error("is ready");
