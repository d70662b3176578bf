import { timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { FlowState } from "../durable/sqlite/flow-table.js";
import { messageOf } from "../errors/message.js";
import { ownFile } from "../support/own-file.js";
import { Broadcast } from "./broadcast.js";
import { userKey } from "./key.js";
import type { ServedFlows } from "./served-flows.js";
import type { Subject } from "./subject.js";

const ADDRESS = "127.0.0.1";
/** Any port, for a tunnel. Another name may be a site's own, pointed here so that its script can read the run. */
const OWN_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i;
const FLUSH_MS = 2000;

const FILES = [
  ["/", "index.html", "text/html"],
  ["/page.js", "page.js", "text/javascript"],
  ["/page.css", "page.css", "text/css"],
  ["/icon.svg", "icon.svg", "image/svg+xml"],
];

const HEADERS = {
  "cache-control": "no-store",
  "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
};

type Files = ReadonlyMap<string, { readonly type: string; readonly body: Buffer }>;

/** Serves the page, and a stream of a run's state. It keeps no process alive, so a run that is stuck is still noticed. */
export class Inspector {
  private readonly server: Server = createServer((request, response) => this.answer(request, response));

  private constructor(
    private readonly subject: Subject,
    private readonly broadcast: Broadcast,
    private readonly files: Files,
    /** What every path starts with. */
    private readonly prefix: string,
  ) {}

  static async open(subject: Subject, port: number): Promise<Inspector> {
    const files = FILES.map(async ([path, name, type]) => {
      const body = await readFile(ownFile(`inspector/${name}`));
      return [path, { type, body }] as const;
    });
    const inspector = new Inspector(
      subject,
      new Broadcast(subject),
      new Map(await Promise.all(files)),
      `/${await userKey()}`,
    );
    const { server } = inspector;
    await once(server.listen(port, ADDRESS), "listening");
    server.unref().on("connection", (socket) => socket.unref());
    // Such as running out of descriptors while accepting. That costs a page its connection, and must not stop the run.
    server.on("error", () => {});
    return inspector;
  }

  get url(): string {
    return `http://${ADDRESS}:${(this.server.address() as AddressInfo).port}${this.prefix}/`;
  }

  get isWatched(): boolean {
    return this.broadcast.isWatched;
  }

  /** Gives open pages a moment to take the last state. */
  async close(): Promise<void> {
    const impatience = setTimeout(() => this.server.closeAllConnections(), FLUSH_MS);
    await this.broadcast.end();
    clearTimeout(impatience);
    this.server.close().closeAllConnections();
  }

  private answer({ method, url = "", headers }: IncomingMessage, response: ServerResponse): void {
    const begin = (status: number, type: string, more = {}): ServerResponse =>
      response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8`, ...more });
    const { host = "", origin = `http://${host}` } = headers;
    const [path, query] = url.slice(this.prefix.length).split("?");
    const { flows } = this.subject;
    const file = this.files.get(path);
    if (!OWN_HOST.test(host) || origin !== `http://${host}`) {
      begin(403, "text/plain").end("The inspector answers only its own page, at localhost or 127.0.0.1.\n");
    } else if (!hasPrefix(url, this.prefix)) {
      begin(403, "text/plain").end("Open the whole address that the command printed.\n");
    } else if (method !== "GET" && method !== "HEAD") {
      begin(405, "text/plain", { allow: "GET, HEAD" }).end("The inspector is read-only.\n");
    } else if (path === "") {
      // The page's own links are relative to the slash.
      begin(307, "text/plain", { location: `${this.prefix}/` }).end();
    } else if (flows && (path === "/flows" || path === "/flow")) {
      const [status, answer] = ask(flows, path, new URLSearchParams(query));
      begin(status, "application/json").end(JSON.stringify(answer));
    } else if (file) begin(200, file.type).end(file.body);
    else if (path === "/events" && method === "GET") this.broadcast.join(begin(200, "text/event-stream"));
    else begin(404, "text/plain").end("Not found.\n");
  }
}

function ask(flows: ServedFlows, path: string, query: URLSearchParams): [status: number, answer: unknown] {
  const [id = "", state, after] = ["id", "state", "after"].map((name) => query.get(name) ?? undefined);
  try {
    return [200, path === "/flow" ? flows.find(id) : flows.list(state as FlowState | undefined, after)];
  } catch (thrown) {
    return [503, messageOf(thrown)];
  }
}

function hasPrefix(url: string, prefix: string): boolean {
  return timingSafeEqual(
    Buffer.alloc(prefix.length, url.slice(0, prefix.length).padEnd(prefix.length)),
    Buffer.from(prefix),
  );
}
