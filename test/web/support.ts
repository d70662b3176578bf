import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, request, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import { isIP, Socket, type AddressInfo, type LookupFunction } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { flow, run, type Runnable } from "millrace";
import { beforeEach, expect, onTestFinished, vi } from "vitest";

type Handler = (response: ServerResponse, request: IncomingMessage, visit: number) => unknown;
type Routes = Record<string, string | Handler>;

interface Hit {
  path: string;
  method: string;
  headers: IncomingHttpHeaders;
  at: number;
}

export const reply =
  (status: number, headers: Record<string, string | string[]> = {}, body: string | Buffer = ""): Handler =>
  (response) =>
    response.writeHead(status, headers).end(body);
export const redirect = (location: string, status = 302) => reply(status, { location });
export const html = (body: string | Buffer, type = "text/html") => reply(200, { "content-type": type }, body);
export const linksTo = (...hrefs: string[]) => hrefs.map((href) => `<a href="${href}">link</a>`).join("");

/** A server on loopback for one test. A string is a page of HTML, and the route `*` serves every other path. */
export async function serve(routes: Routes) {
  const hits: Hit[] = [];
  const visits = new Map<string, number>();
  const sockets = { opened: 0, open: 0 };
  const server = createServer((request, response) => {
    const { url: path = "", method = "", headers } = request;
    hits.push({ path, method, headers, at: performance.now() });
    visits.set(path, (visits.get(path) ?? 0) + 1);
    const route = routes[path] ?? routes["*"] ?? reply(404);
    (typeof route === "string" ? html(route) : route)(response, request, visits.get(path)!);
  });
  server.on("connection", (socket) => {
    sockets.opened++;
    sockets.open++;
    socket.on("close", () => sockets.open--);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return { url: `http://127.0.0.1:${port}`, port, hits, sockets, server, paths: () => hits.map(({ path }) => path) };
}

/** A proxy that answers for every host itself, and forwards only to `port` on loopback. */
export function serveProxy(routes: Routes, port?: number) {
  const forward: Handler = (response, { url }) =>
    request({ host: "127.0.0.1", port, path: new URL(url!).pathname, agent: false }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    ).end();
  return serve({ ...(port !== undefined && { "*": forward }), ...routes });
}

/** Resolves names from a table and nowhere else. */
export function resolver(table: Record<string, string | (() => string[])>): LookupFunction {
  return (name, _options, callback) => {
    const entry = table[name];
    if (entry === undefined) return callback(Object.assign(new Error(`no ${name}`), { code: "ENOTFOUND" }), []);
    const addresses = typeof entry === "string" ? [entry] : entry();
    callback(
      null,
      addresses.map((address) => ({ address, family: isIP(address) })),
    );
  };
}

/**
 * Clears the proxy variables, and stops any socket that is about to connect beyond 127.0.0.1, so that even a broken
 * guard would send nothing. Returns the addresses that were stopped.
 */
export function stayOnLoopback() {
  const stopped: string[] = [];
  beforeEach(() => {
    stopped.length = 0;
    for (const name of ["http_proxy", "https_proxy", "no_proxy"]) {
      vi.stubEnv(name, undefined).stubEnv(name.toUpperCase(), undefined);
    }
    const connect = Object.getOwnPropertyDescriptor(Socket.prototype, "connect")!.value;
    const spy = vi.spyOn(Socket.prototype, "connect").mockImplementation(function (this: Socket, ...args: any[]) {
      const options = [args[0]].flat()[0];
      const { host, lookup } = options;
      const stop = (address: string) => (stopped.push(address), new Error(`stopped a connection to ${address}`));
      if (host !== "127.0.0.1" && (isIP(host) || !lookup)) return this.destroy(stop(host));
      options.lookup = (name: string, wanted: object, callback: any) =>
        lookup(name, wanted, (error: unknown, found: any, family: number) => {
          const addresses = error ? [] : typeof found === "string" ? [found] : found.map((each: any) => each.address);
          const outside = addresses.find((address: string) => address !== "127.0.0.1");
          callback(outside ? stop(outside) : error, found, family);
        });
      return connect.apply(this, args);
    });
    return () => {
      spy.mockRestore();
      vi.unstubAllEnvs();
      expect(stopped).toEqual([]);
    };
  });
  return stopped;
}

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "millrace-web-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Runs a node on each input in one run, one at a time unless told otherwise. */
export function each<In, Out>(
  node: Runnable<In, Out>,
  inputs: In[],
  options: { concurrency?: number } = { concurrency: 1 },
) {
  return run(
    flow("each").mapJoin(() => inputs, node, options),
    undefined,
  );
}

export async function itemsOf<Item>(items: AsyncIterable<Item>) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}
