import { availableParallelism } from "node:os";
import Tinypool from "tinypool";

export function openPool() {
  const threads = availableParallelism();
  const filename = new URL("./same.js", import.meta.url).href;
  const pool = new Tinypool({ filename, minThreads: threads, maxThreads: threads, concurrentTasksPerWorker: 256 });
  async function sum(count, concurrency) {
    let [next, total] = [0, 0];
    const feed = async () => {
      while (next < count) {
        const result = await pool.run(next++);
        total += result;
      }
    };
    await Promise.all(Array.from({ length: concurrency }, feed));
    return total;
  }
  return { sum, close: () => pool.destroy() };
}
