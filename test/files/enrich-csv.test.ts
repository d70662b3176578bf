import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { run } from "millrace";
import { readCsv } from "millrace/files";
import { expect, it, onTestFinished } from "vitest";
import customers from "../../examples/enrich-csv.js";
import { itemsOf, useFolder } from "./support.js";

const file = useFolder();

/** An API whose quota, 12 requests in a second, is tighter than the example believes. It also drops two connections. */
async function startApi() {
  const seen = { requests: 0, refused: 0, dropped: 0, answered: [] as string[] };
  let window = { start: 0, count: 0 };
  const server = createServer((request, response) => {
    void json(request).then((postcodes: any) => {
      const now = performance.now();
      if (now - window.start >= 1000) window = { start: now, count: 0 };
      if ([2, 5].includes(++seen.requests)) {
        seen.dropped++;
        request.socket.destroy();
      } else if (++window.count > 12 || seen.requests === 8) {
        seen.refused++;
        response.writeHead(429, { "retry-after": "1" }).end();
      } else {
        seen.answered.push(...postcodes);
        const answer = (code) => (code.endsWith("13") ? { error: "unknown postcode" } : { region: `R${code}` });
        response.end(JSON.stringify(postcodes.map(answer)));
      }
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { seen, api: `http://127.0.0.1:${(server.address() as AddressInfo).port}/` };
}

it("puts every row in exactly one file, despite a quota, dropped connections and bad rows", async () => {
  const { seen, api } = await startApi();
  const ids = Array.from({ length: 1200 }, (_, id) => id);
  const faults = { 13: "unknown postcode", 40: "postcode: is empty", 77: "3 fields" };
  const line = (id) => ({ 40: `${id},`, 77: `${id},too,many` })[id % 100] ?? `${id},P${id}`;
  const from = file("customers.csv", ["id,postcode", ...ids.map(line)].join("\n"));

  const result = await run(customers, { from, to: file("enriched.csv"), rejects: file("rejects.csv"), api });

  const good = ids.filter((id) => !(id % 100 in faults));
  expect(await itemsOf(readCsv(file("enriched.csv")))).toEqual(
    good.map((id) => ({ id: `${id}`, postcode: `P${id}`, region: `RP${id}` })),
  );
  const rejects = (await itemsOf(readCsv(file("rejects.csv")))).map(({ input, error }) => [
    Number(/\d+/.exec(input)),
    error,
  ]);
  expect(rejects.sort(([a], [b]) => a - b)).toEqual(
    ids.filter((id) => id % 100 in faults).map((id) => [id, expect.stringContaining(faults[id % 100])]),
  );
  expect(result).toMatchObject({ results: { rows: 1164 }, failures: { rows: 36 } });

  expect(seen.dropped).toBe(2);
  expect(seen.refused).toBeGreaterThan(0);
  expect(seen.requests).toBeLessThan(100);
  expect(seen.answered).toHaveLength(new Set(seen.answered).size);
});
