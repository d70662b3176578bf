import { Worker } from "bullmq";
import { Redis } from "ioredis";
import { price } from "./items.js";

const connection = new Redis(process.argv[2], { maxRetriesPerRequest: null, enableAutoPipelining: true });
const worker = new Worker("items", async ({ data }) => price(data), { connection, concurrency: 200 });
await worker.waitUntilReady();
console.error("is ready");
