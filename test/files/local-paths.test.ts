import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { flow, run } from "millrace";
import { Graph, writeGraph } from "millrace/graph";
import { download, webClient } from "millrace/web";
import { afterAll, expect, it } from "vitest";

const job = flow("f").step("s", () => 1, { cache: true });
const graph = Graph.builder().addEdge("a", "b").build();
const server = createServer((_, response) => response.end("data"));
await once(server.listen(0, "127.0.0.1"), "listening");
afterAll(() => void server.close());

it.each<[string, (path: string) => unknown]>([
  ["a graph", (path) => writeGraph(`${path}.json`, graph)],
  ["a journal", (journal) => run(job, 0, { journal })],
  ["a cache", (cache) => run(job, 0, { cache })],
  ["a download", (to) => download({ url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`, to })],
  ["a web cache", (cache) => webClient({ cache })],
])("refuses an s3:// address for %s", async (_, write) => {
  await expect(async () => write("s3://bucket/out")).rejects.toThrow(/local path|on this machine/);
  expect(existsSync("s3:")).toBe(false);
});
