import { Socket, type LookupFunction } from "node:net";
import type * as Undici from "undici";
import { LONGEST_DELAY_MS } from "../../components/arguments.js";
import { requireDependency } from "../../support/own-file.js";
import { isLoopback } from "../addresses.js";
import { WebError } from "../errors.js";
import type { WebOptions } from "../options.js";
import type { Hop } from "../request.js";
import type { Caller } from "./caller.js";
import { Receiver, type BodyPolicy, type Reply } from "./receiver.js";

/** undici's main file takes three times as long to load as its agent, so it is left until a proxy needs it. */
const Agent = requireDependency<typeof Undici.Agent>("undici/lib/dispatcher/agent.js");
const Pool = requireDependency<typeof Undici.Pool>("undici/lib/dispatcher/pool.js");
const buildConnector = requireDependency<typeof Undici.buildConnector>("undici/lib/core/connect.js");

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
  /** Closing an agent does not end those that are still connecting, and a socket never lets go of a `signal`. */
  private readonly sockets = new Set<Socket>();
  private isClosed = false;

  constructor(
    private readonly options: WebOptions,
    private readonly lookup: LookupFunction,
  ) {
    this.timeoutMs = Math.min(options.timeoutMs ?? 30_000, LONGEST_DELAY_MS);
    this.direct = new Agent({ factory: this.openPool, connect: { timeout: this.timeoutMs, lookup } });
    this.proxyVariables = PROXY_VARIABLES.filter((name) => process.env[name]);
  }

  isProxied(url: URL): boolean {
    const { proxy } = this.options;
    return proxy === undefined ? this.proxyVariables.length > 0 && !isLoopback(url.hostname) : proxy !== false;
  }

  send({ url, method, headers, body }: Hop, policy: BodyPolicy, caller: Caller): Promise<Reply> {
    const dispatcher = this.isProxied(url) ? (this.proxy ??= this.openProxy(url)) : this.direct;
    const receiver = new Receiver(url, policy, this.timeoutMs, caller);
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
    this.isClosed = true;
    const destroyed = Promise.all([this.direct.destroy(), this.proxy?.destroy()]);
    for (const socket of this.sockets) socket.destroy(new Error("the client has closed"));
    await destroyed;
  }

  private readonly openPool = (origin: string | URL, given: object): Undici.Dispatcher => {
    const { connect } = given as Undici.Pool.Options;
    const connector = typeof connect === "function" ? connect : buildConnector(connect);
    const watched: Undici.buildConnector.connector = (target, callback) => {
      if (this.isClosed) return callback(new Error("the client has closed"), null);
      // A tunnel's connector gives no socket: that comes from the pool for its proxy.
      const socket: unknown = connector(target, callback);
      if (socket instanceof Socket) this.sockets.add(socket.once("close", () => this.sockets.delete(socket)));
    };
    return new Pool(origin, { ...given, ...SETTINGS, connect: watched });
  };

  private openProxy(url: URL): Undici.Dispatcher {
    const { ProxyAgent, EnvHttpProxyAgent } = requireDependency<typeof Undici>("undici");
    const proxyTls = { timeout: this.timeoutMs };
    const settings = {
      factory: this.openPool,
      clientFactory: this.openPool,
      connect: { ...proxyTls, lookup: this.lookup },
      proxyTls,
      proxyTunnel: false,
    };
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
