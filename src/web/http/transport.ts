import type { IncomingHttpHeaders } from "node:http";
import type { LookupFunction } from "node:net";
import { promisify } from "node:util";
import type * as Undici from "undici";
import { LONGEST_DELAY_MS } from "../../components/arguments.js";
import { isLoopback } from "../addresses.js";
import { WebError } from "../errors.js";
import type { WebOptions } from "../options.js";
import type { HeaderMap, Hop } from "../request.js";
import { mediaType } from "../responses.js";

const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);
/** undici's main file takes three times as long to load as its agent, so it is left until a proxy needs it. */
const Agent = require("undici/lib/dispatcher/agent.js") as typeof Undici.Agent;
const undici = (): typeof Undici => require("undici") as typeof Undici;

/** One response. Its body is decompressed, or `undefined` if it was not wanted. */
export interface Reply {
  readonly status: number;
  readonly headers: HeaderMap;
  readonly body: Buffer | undefined;
}

/** Which bodies to read, and up to what size. */
export interface Appetite {
  readonly wants: (type: string) => boolean;
  readonly maxBytes: number;
}

/** An unwanted body up to this size is cheaper to read than a new connection is to open. */
const DRAIN_BYTES = 64 * 1024;
const PROXY_VARIABLES = ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"];

/** Sends single requests over connections that it keeps alive. It follows nothing and retries nothing. */
export class Transport {
  private readonly direct: Undici.Dispatcher;
  private readonly proxy: Undici.Dispatcher | undefined;

  constructor(
    private readonly options: WebOptions,
    lookup: LookupFunction,
    /** Ends the sockets that are still connecting, which closing an agent does not. */
    closing: AbortSignal,
  ) {
    const { proxy } = options;
    // One deadline covers all the phases of a request.
    const connect = { timeout: this.timeoutMs, signal: closing };
    const settings = { headersTimeout: 0, bodyTimeout: 0, connect: { ...connect, lookup } };
    const proxying = { ...settings, proxyTls: connect, proxyTunnel: false };
    this.direct = new Agent(settings);
    if (proxy) this.proxy = new (undici().ProxyAgent)({ ...proxying, uri: proxy });
    else if (proxy !== false && PROXY_VARIABLES.some((name) => process.env[name])) {
      this.proxy = new (undici().EnvHttpProxyAgent)(proxying);
    }
  }

  get timeoutMs(): number {
    return Math.min(this.options.timeoutMs ?? 30_000, LONGEST_DELAY_MS);
  }

  isProxied(url: URL): boolean {
    return this.proxy !== undefined && (this.options.proxy !== undefined || !isLoopback(url.hostname));
  }

  async send(hop: Hop, appetite: Appetite, signal: AbortSignal): Promise<Reply> {
    const { url, method, headers, body } = hop;
    signal.throwIfAborted();
    const receiver = new Receiver(url, appetite);
    const cancel = (): void => receiver.fail(signal.reason as Error);
    const timer = setTimeout(() => {
      receiver.fail(new WebError("TIMEOUT", url, `no whole response after ${this.timeoutMs} ms`));
    }, this.timeoutMs);
    signal.addEventListener("abort", cancel);
    try {
      const request = { origin: url.origin, path: url.pathname + url.search, method, headers: { ...headers }, body };
      (this.isProxied(url) ? this.proxy! : this.direct).dispatch(request, receiver);
      return await decompressed(await receiver.reply, url, appetite.maxBytes);
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", cancel);
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.direct.destroy(), this.proxy?.destroy()]);
  }
}

/** Gathers one response straight from the parser, which spares a stream for each. */
class Receiver implements Undici.Dispatcher.DispatchHandler {
  readonly reply: Promise<Reply>;
  private resolve!: (reply: Reply) => void;
  private reject!: (error: Error) => void;
  private controller: Undici.Dispatcher.DispatchController | undefined;
  private failure: Error | undefined;
  private status = 0;
  private headers: HeaderMap = {};
  private chunks: Buffer[] | undefined;
  private size = 0;

  constructor(
    private readonly url: URL,
    private readonly appetite: Appetite,
  ) {
    this.reply = new Promise((resolve, reject) => ([this.resolve, this.reject] = [resolve, reject]));
  }

  fail(error: Error): void {
    this.reject((this.failure = error));
    this.controller?.abort(error);
  }

  onRequestStart(controller: Undici.Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.failure) controller.abort(this.failure);
  }

  onResponseStart(_: unknown, status: number, headers: IncomingHttpHeaders): void {
    this.status = status;
    this.headers = flattened(headers);
    this.chunks = this.appetite.wants(mediaType(this.headers["content-type"])) ? [] : undefined;
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    const { maxBytes } = this.appetite;
    this.size += chunk.length;
    if (this.chunks) {
      if (this.size <= maxBytes) this.chunks.push(chunk);
      else this.fail(tooLarge(this.url, maxBytes));
    } else if (this.size > DRAIN_BYTES) {
      this.onResponseEnd();
      this.controller!.abort(new Error("the body is not wanted"));
    }
  }

  onResponseEnd(): void {
    this.resolve({ status: this.status, headers: this.headers, body: this.chunks && Buffer.concat(this.chunks) });
  }

  onResponseError(_: unknown, error: Error): void {
    this.reject(error);
  }
}

function flattened(headers: IncomingHttpHeaders): HeaderMap {
  return Object.fromEntries(
    Object.entries(headers).map(([name, value = ""]) => [
      name,
      Array.isArray(value) ? value.join(name === "set-cookie" ? "\n" : ", ") : value,
    ]),
  );
}

async function decompressed(reply: Reply, url: URL, maxBytes: number): Promise<Reply> {
  let { body } = reply;
  const codings = reply.headers["content-encoding"]?.toLowerCase().match(/\b(?:gzip|br|deflate|zstd|compress)\b/g);
  if (!codings || !body?.length) return reply;
  if (codings.length > 2) throw new WebError("BAD_BODY", url, "the body is compressed more than twice");
  for (const coding of codings.reverse()) body = await decompress(body, coding, url, maxBytes);
  return { ...reply, body };
}

export async function decompress(body: Buffer, coding: string, url: URL, maxBytes: number): Promise<Buffer> {
  const zlib = process.getBuiltinModule("node:zlib");
  const { MAX_LENGTH } = process.getBuiltinModule("node:buffer").constants;
  // Some servers send "deflate" without the zlib header that it should have.
  const isRaw = coding === "deflate" && (body[0] & 0x0f) !== 8;
  const inflate = coding === "br" ? zlib.brotliDecompress : isRaw ? zlib.inflateRaw : zlib.unzip;
  try {
    const limits = { maxOutputLength: Math.min(maxBytes, MAX_LENGTH), chunkSize: 65_536 };
    return await promisify<Buffer, typeof limits, Buffer>(inflate)(body, limits);
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE") throw tooLarge(url, maxBytes);
    throw new WebError("BAD_BODY", url, `cannot decompress the body as ${coding}`, { cause });
  }
}

export function tooLarge(url: URL, maxBytes: number): WebError {
  return new WebError("BODY_TOO_LARGE", url, `the body is over ${maxBytes} bytes. To read it, raise maxBytes`);
}
