import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { flow, start } from "millrace";
import { exec } from "millrace/shell";
import { download, webClient } from "millrace/web";
import { describe, expect, it, vi } from "vitest";
import { each, redirect, reply, serve, stayOnLoopback, temporaryFolder } from "./support.js";

stayOnLoopback();
const quick = webClient({ retry: { delayMs: 1 } });
const BYTES = randomBytes(300_000);

interface Serving {
  bytes?: Buffer;
  headers?: Record<string, string>;
  /** How much of a response to send, and what to do then. */
  upTo?: number;
  then?: "cut" | "hang";
  ignoresIfRange?: boolean;
}

/** Serves a file with ranges, as `how` says for each visit. */
const ranged =
  (how: (visit: number) => Serving) => (response: ServerResponse, request: IncomingMessage, visit: number) => {
    const { bytes = BYTES, headers = { etag: '"1"' }, upTo = Infinity, then = "cut", ignoresIfRange } = how(visit);
    const isCurrent = ignoresIfRange || Object.values(headers).includes(request.headers["if-range"] as string);
    const from = isCurrent ? Number(/\d+/.exec(request.headers.range ?? "0")) : 0;
    if (from >= bytes.length) return response.writeHead(416).end();
    const range = from > 0 && { "content-range": `bytes ${from}-${bytes.length - 1}/${bytes.length}` };
    response.writeHead(range ? 206 : 200, { ...headers, ...range, "content-length": bytes.length - from });
    if (from + upTo >= bytes.length) return response.end(bytes.subarray(from));
    return response.write(bytes.subarray(from, from + upTo), () => then === "cut" && response.socket?.end());
  };

function target() {
  const folder = temporaryFolder();
  const to = join(folder, "file");
  const holds = (bytes: Buffer) => {
    expect(readdirSync(folder)).toEqual(["file"]);
    expect(readFileSync(to).equals(bytes)).toBe(true);
  };
  const partialSize = () =>
    statSync(
      join(
        folder,
        readdirSync(folder).find((name) => name.endsWith(".partial"))!,
      ),
    ).size;
  return { folder, to, holds, partialSize };
}

it("is a function and a node, makes its folder, and is not bound by the limit on pages", async () => {
  const { url } = await serve({ "/": ranged(() => ({})), "/old": redirect("/"), "/empty": reply(204) });
  const { folder } = target();
  const [one, two, none] = ["a/b/1", "2", "3"].map((name) => join(folder, name));
  expect(await download({ url: `${url}/old`, to: one })).toMatchObject({ url: `${url}/`, path: one, size: 300_000 });
  await each(webClient({ maxBytes: 10 }).download, [
    { url, to: two },
    { url: `${url}/empty`, to: none },
  ]);
  for (const path of [one, two]) expect(readFileSync(path).equals(BYTES)).toBe(true);
  expect(statSync(none).size).toBe(0);
});

it("leaves the old file, and nothing else, after an error status, too large a body, or one that stays cut", async () => {
  const { url } = await serve({
    "/stated": ranged(() => ({})),
    "/unstated": (response) => response.writeHead(200, { etag: '"1"' }).write(BYTES),
    "/bomb": reply(200, { "content-encoding": "gzip" }, gzipSync(Buffer.alloc(1e6))),
    "/cut": ranged(() => ({ headers: {}, upTo: 100 })),
  });
  const { to, holds } = target();
  writeFileSync(to, "old");
  const failing = (path: string, maxBytes?: number) =>
    expect(quick.download({ url: url + path, to, maxBytes })).rejects;
  await failing("/gone").toMatchObject({ code: "DOWNLOAD_FAILED", message: expect.stringContaining("404") });
  for (const path of ["/stated", "/unstated", "/bomb"]) await failing(path, 200_000).toThrow("raise maxBytes");
  await failing("/cut").toMatchObject({ code: "CONNECTION_FAILED" });
  holds(Buffer.from("old"));
});

it("keeps to the client's guards, and says what is wrong with a request", async () => {
  const { url, paths } = await serve({ "/robots.txt": reply(200, {}, "User-agent: *\nDisallow: /no"), "/": "" });
  const { to, folder } = target();
  const codeOf = (options: object, request: object) =>
    webClient(options)
      .download({ url, to, ...request })
      .catch(({ code }) => code);
  expect(await codeOf({ scope: "http://a.test" }, {})).toBe("OUT_OF_SCOPE");
  expect(await codeOf({ allowPrivate: false }, {})).toBe("PRIVATE_ADDRESS");
  expect(await codeOf({ robots: true }, { url: `${url}/no` })).toBe("DISALLOWED");
  expect(await codeOf({}, { to: undefined })).toBe("INVALID_REQUEST");
  expect(paths()).toEqual(["/robots.txt"]);
  expect(await codeOf({}, { to: folder })).toBe("WRITE_FAILED");
});

it("undoes a Content-Encoding, unless the file is meant to be gzip", async () => {
  const packed = gzipSync(BYTES);
  const headers = { etag: '"1"', "content-encoding": "gzip" };
  const { url } = await serve({ "/": ranged(() => ({ bytes: packed, headers, upTo: 200_000 })) });
  const { to, holds } = target();
  expect((await quick.download({ url, to })).size).toBe(BYTES.length);
  holds(BYTES);
  await quick.download({ url, to: `${to}.gz` });
  expect(readFileSync(`${to}.gz`).equals(packed)).toBe(true);
});

it("lets several write one file at once", async () => {
  const { url } = await serve({ "/": ranged(() => ({ upTo: 100_000 })) });
  const { to, holds } = target();
  await each(quick.download, Array(12).fill({ url, to }), {});
  holds(BYTES);
});

describe("a download that is cut off", () => {
  it.each<Record<string, string>>([{ etag: '"1"' }, { "last-modified": "Thu, 02 Jan 2020 00:00:00 GMT" }])(
    "goes on from there as often as it takes, also on another origin, with %j",
    async (headers) => {
      const store = await serve({ "/": ranged(() => ({ headers, upTo: 60_000 })) });
      const { url } = await serve({ "/": redirect(store.url) });
      const { to, holds } = target();
      await quick.download({ url, to });
      holds(BYTES);
      const ranges = [undefined, ...[6, 12, 18, 24].map((n) => `bytes=${n}0000-`)];
      expect(store.hits.map(({ headers }) => headers.range)).toEqual(ranges);
    },
  );

  const other = randomBytes(250_000);
  it.each<[string, Serving, Serving]>([
    ["has changed", {}, { headers: { etag: '"2"' } }],
    ["has changed on a server that ignores If-Range", {}, { headers: { etag: '"2"' }, ignoresIfRange: true }],
    ["has shrunk", { upTo: 280_000 }, {}],
    ["has only a weak ETag", { headers: { etag: 'W/"1"' } }, { headers: { etag: 'W/"1"' } }],
  ])("starts again if the file %s", async (_, first, later) => {
    const how = (visit: number) => (visit === 1 ? { upTo: 1000, ...first } : { bytes: other, ...later });
    const { url } = await serve({ "/": ranged(how) });
    const { to, holds } = target();
    await quick.download({ url, to });
    holds(other);
  });

  it("by silence times out and goes on, while a slow one may take longer than timeoutMs", async () => {
    const { url } = await serve({ "/": ranged(() => ({ upTo: 150_000, then: "hang" })) });
    const { to, holds } = target();
    await webClient({ timeoutMs: 300, retry: { delayMs: 1, attempts: 20 } }).download({ url, to });
    holds(BYTES);
  });

  it.each(["kill", "cancel"])("by a %s goes on in the next run", async (how) => {
    const { url, hits } = await serve({ "/": ranged((visit) => (visit > 1 ? {} : { upTo: 100_000, then: "hang" })) });
    const { to, holds, partialSize } = target();
    const halfway = () => vi.waitFor(() => expect(partialSize()).toBe(100_000), 20_000);
    if (how === "kill") {
      const program = `import { download } from "millrace/web"; await download(${JSON.stringify({ url, to })})`;
      const child = spawn(process.execPath, ["--input-type=module", "-e", program]);
      await halfway().finally(() => child.kill("SIGKILL"));
      await once(child, "close");
    } else {
      let call: Promise<unknown> | undefined;
      const handle = start(
        flow("f").step("get", (_, context) => (call = download({ url, to }, context))),
        undefined,
      );
      await halfway();
      handle.cancel();
      await Promise.allSettled([handle.done, call]);
    }
    await download({ url, to });
    holds(BYTES);
    expect(hits[1].headers.range).toBe("bytes=100000-");
  });
});

it.each(["keep-alive", "close"])("holds little of a 200 MB file in memory, with connection: %s", async (connection) => {
  const megabyte = Buffer.alloc(1e6, "x");
  const { url } = await serve({
    "/": (response) =>
      Readable.from(Array(200).fill(megabyte)).pipe(response.writeHead(200, { connection, "content-length": 2e8 })),
  });
  const program = `import { download } from "millrace/web";
    let most = 0;
    setInterval(() => (most = Math.max(most, process.memoryUsage().arrayBuffers)), 5).unref();
    console.log((await download(${JSON.stringify({ url, to: target().to })})).size, most < 1e8)`;
  expect((await exec([process.execPath, "--input-type=module", "-e", program])).stdout).toBe("200000000 true");
});
