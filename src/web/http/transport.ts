import { createRequire } from "node:module";
import type { LookupFunction } from "node:net";
import type * as Undici from "undici";
import { LONGEST_DELAY_MS } from "../../components/arguments.js";
import { isLoopback } from "../addresses.js";
import { WebError } from "../errors.js";
import type { WebOptions } from "../options.js";
import type { Hop } from "../request.js";
import type { Caller } from "./caller.js";
import { Receiver, type Appetite, type Reply } from "./receiver.js";

const require = createRequire(import.meta.url);
/** undici's main file takes three times as long to load as its agent, so it is left until a proxy needs it. */
const Agent = require("undici/lib/dispatcher/agent.js") as typeof Undici.Agent;

const PROXY_VARIABLES = ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"];
const SETTINGS = {
  // One deadline covers all the phases of a request.
  headersTimeout: 0,
  bodyTimeout: 0,
  // As in browsers. Node's 16 KiB is less than some sites' security policies.
  maxHeaderSize: 256 * 1024,
  // A server may ask for ten minutes, in which a broad crawl would run out of descriptors.
  keepAliveMaxTimeout: 10_000,
};

/** Sends single requests over connections that it keeps alive. It follows nothing and retries nothing. */
export class Transport {
  private readonly timeoutMs: number;
  private readonly direct: Undici.Dispatcher;
  private proxy: Undici.Dispatcher | undefined;
  private readonly proxyVariables: string[];

  constructor(
    private readonly options: WebOptions,
    private readonly lookup: LookupFunction,
    /** Ends the sockets that are still connecting, which closing an agent does not. */
    private readonly closing: AbortSignal,
  ) {
    this.timeoutMs = Math.min(options.timeoutMs ?? 30_000, LONGEST_DELAY_MS);
    this.direct = new Agent({ ...SETTINGS, connect: { timeout: this.timeoutMs, signal: closing, lookup } });
    this.proxyVariables = PROXY_VARIABLES.filter((name) => process.env[name]);
  }

  isProxied(url: URL): boolean {
    const { proxy } = this.options;
    return proxy === undefined ? this.proxyVariables.length > 0 && !isLoopback(url.hostname) : proxy !== false;
  }

  send({ url, method, headers, body }: Hop, appetite: Appetite, caller: Caller): Promise<Reply> {
    const dispatcher = this.isProxied(url) ? (this.proxy ??= this.openProxy(url)) : this.direct;
    const receiver = new Receiver(url, appetite, this.timeoutMs, caller);
    // A proxy agent adds `host` to the headers that it is given.
    const sent = dispatcher === this.direct ? headers : { ...headers };
    try {
      dispatcher.dispatch(
        { origin: url.origin, path: url.pathname + url.search, method, headers: sent, body },
        receiver,
      );
    } catch (error) {
      receiver.fail(error as Error);
    }
    return receiver.reply;
  }

  async close(): Promise<void> {
    await Promise.all([this.direct.destroy(), this.proxy?.destroy()]);
  }

  private openProxy(url: URL): Undici.Dispatcher {
    this.closing.throwIfAborted();
    const { ProxyAgent, EnvHttpProxyAgent } = require("undici") as typeof Undici;
    const proxyTls = { timeout: this.timeoutMs, signal: this.closing };
    const settings = { ...SETTINGS, connect: { ...proxyTls, lookup: this.lookup }, proxyTls, proxyTunnel: false };
    if (this.options.proxy) return new ProxyAgent({ ...settings, uri: this.options.proxy });
    try {
      return new EnvHttpProxyAgent(settings);
    } catch {
      // The error would show the variable, and so its password.
      const names = this.proxyVariables.join(" and ");
      throw new WebError("INVALID_REQUEST", url, `${names} must be a whole URL, such as http://proxy:3128`);
    }
  }
}
