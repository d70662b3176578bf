import { FlowError, node, resource, type Context, type Node, type ResourceContext, type Source } from "../index.js";
import { callable } from "../support/callable.js";
import { Caller, contextOutsideRun } from "./http/caller.js";
import type { BrowserCookie } from "./http/cookies.js";
import { checkOptions, type LoginContext, type WebOptions } from "./options.js";
import { readCookies, readJson, readPage, readPermission } from "./readers.js";
import type { DownloadRequest, WebRequest } from "./request.js";
import type { Download, JsonResponse, Page } from "./responses.js";
import type { Session } from "./session.js";
import { SitemapSource, type SitemapEntry } from "./sitemap.js";

/** Nodes that share options, host limits, connections and cookies. Called without a context, each call stands alone. */
export interface WebClient {
  /** Fetches a URL, and gives its status, text and links. A node, and also a function for any step to call. */
  readonly fetchPage: Node<WebRequest, Page> & ((request: WebRequest, context?: Context) => Promise<Page>);
  /** Fetches a URL, and gives its status and parsed JSON. A node, and also a function for any step to call. */
  readonly fetchJson: Node<WebRequest, JsonResponse> &
    (<Data = unknown>(request: WebRequest, context?: Context) => Promise<JsonResponse<Data>>);
  /** Streams a URL into the file `to`. A node, and also a function for any step to call. */
  readonly download: Node<DownloadRequest, Download> &
    ((request: DownloadRequest, context?: Context) => Promise<Download>);
  /** Whether the URL is in scope and its site's robots.txt allows it: a test for `filter`. */
  readonly isAllowed: (url: string | URL, context?: Context) => Promise<boolean>;
  /** The pages of a sitemap, index or feed. Given a site's root, those of all the sitemaps that the site declares. */
  readonly readSitemap: (url: string | URL, context?: Context) => Source<SitemapEntry>;
  /** This run's cookies for the URL's host, as Playwright's `addCookies` takes them. It waits for a login under way. */
  readonly cookies: (url: string | URL, context: Context) => Promise<BrowserCookie[]>;
}

/** One call's use of a session. */
export interface Call {
  readonly session: Session;
  readonly caller: Caller;
  /** Ends the call, and the session too if that was opened for it. */
  end(): Promise<void> | undefined;
}

type Reader<In, Out> = (session: Session, input: In, caller: Caller) => Promise<Out>;

/** Outside a run each call logs in by itself, so a `login` that made such a call would go on for ever. */
const MAX_LONE_LOGINS = 8;

/**
 * Makes web nodes with options of your own, which may be a function of the run's input.
 *
 * @example const web = webClient(({ url }: Params) => ({ scope: url, robots: true, rate: { count: 5, perMs: 1000 } }))
 */
export function webClient<Params = never>(options: WebOptions | ((params: Params) => WebOptions) = {}): WebClient {
  if (typeof options !== "function") checkOptions(options);
  const loginSessions = new WeakMap<Context, Session>();
  let loneLogins = 0;

  async function open(run: Pick<ResourceContext, "params" | "saved">): Promise<Session> {
    const { Session } = await import("./session.js");
    const settings = typeof options === "function" ? checkOptions(options(run.params())) : options;
    const session: Session = await Session.open(client, settings, run, ({ context }) =>
      context ? logIn(session, context) : logInAlone(session, run.params),
    );
    return session;
  }
  const sessions = resource("web client", open, (session) => session.close());

  async function logIn(session: Session, { signal, attempt, id, log, params, use, idle }: Context): Promise<unknown> {
    const context: LoginContext = {
      ...{ signal, attempt, id, log, params, use, idle },
      fetchPage: (request) => client.fetchPage(request, context),
      fetchJson: (request) => client.fetchJson(request, context),
    };
    loginSessions.set(context, session);
    return await session.options.login!(context);
  }

  async function logInAlone(session: Session, params: Context["params"]): Promise<unknown> {
    const remedy = "Pass the step's context to each call, and in `login` use the fetchPage that it is given";
    if (loneLogins >= MAX_LONE_LOGINS) throw new FlowError("STOPPED", `too many logins at once. ${remedy}`);
    loneLogins++;
    return logIn(session, contextOutsideRun(params)).finally(() => loneLogins--);
  }

  async function begin(input: unknown, context: Context | undefined): Promise<Call> {
    // `urls.map(fetchPage)` passes an index instead.
    if (typeof context === "object") {
      const loggingIn = loginSessions.get(context);
      const session = loggingIn ?? (await context.use(sessions));
      const caller = new Caller(context.signal, context, loggingIn !== undefined);
      return { session, caller, end: () => void caller.close() };
    }
    // Outside a run, the request stands in for the run's input.
    const session = await open({ params: <Input>() => input as Input, saved: () => undefined });
    return { session, caller: new Caller(undefined), end: () => session.close() };
  }

  function serve<In, Out>(read: Reader<In, Out>): (input: In, context?: Context) => Promise<Out> {
    return async (input, context) => {
      const call = await begin(input, context);
      try {
        return await read(call.session, input, call.caller);
      } finally {
        const closing = call.end();
        if (closing) await closing;
      }
    };
  }

  const asNode = <In, Out>(name: string, read: Reader<In, Out>): Node<In, Out> & ReturnType<typeof serve<In, Out>> =>
    callable(serve(read), node(name, serve(read)));

  const client: WebClient = {
    fetchPage: asNode("fetchPage", readPage),
    fetchJson: asNode("fetchJson", readJson),
    download: asNode("download", async (session, request: DownloadRequest, caller) =>
      (await import("./download.js")).download(session, request, caller),
    ),
    isAllowed: serve(readPermission),
    readSitemap: (url, context) => new SitemapSource(url, () => begin(url, context)),
    cookies: serve(readCookies),
  };
  return client;
}

const defaults = webClient();

/**
 * Fetches a URL, and gives its status, text and links: 8 at once from a host, 30 s for each, and up to 3 attempts.
 * Any HTTP status is a result. For other settings see {@link webClient}.
 *
 * @example flow<string>("page").step("fetch", fetchPage).step("title", (page) => selectOne(page, "h1")?.text)
 */
export const fetchPage: WebClient["fetchPage"] = defaults.fetchPage;

/**
 * Fetches a URL, and gives its status and parsed JSON, under the same limits as {@link fetchPage}.
 *
 * @example .step("user", ({ id }, context) => fetchJson<User>(`${api}/users/${id}`, context), { as: "user" })
 */
export const fetchJson: WebClient["fetchJson"] = defaults.fetchJson;

/**
 * Streams a URL into the file `to`, which appears only when it is whole, and resumes where the server allows. It fails
 * on any status but a success.
 *
 * @example .step("image", ({ id, image }, context) => download({ url: image, to: `images/${id}.jpg` }, context))
 */
export const download: WebClient["download"] = defaults.download;

/** Whether its site's robots.txt allows the URL: a test for `filter`. Each site's file is fetched once in a run. */
export const isAllowed: WebClient["isAllowed"] = defaults.isAllowed;

/** The pages of a sitemap, index or feed. Given a site's root, those of all the sitemaps that the site declares. */
export const readSitemap: WebClient["readSitemap"] = defaults.readSitemap;
