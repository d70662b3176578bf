import { node, resource, type Context, type Node, type ResourceContext } from "../index.js";
import { callable } from "../support/callable.js";
import { Caller } from "./http/caller.js";
import { checkOptions, type WebOptions } from "./options.js";
import { readJson, readPage, readPermission } from "./readers.js";
import type { WebRequest } from "./request.js";
import type { JsonResponse, Page } from "./responses.js";
import type { Session } from "./session.js";
import type { SitemapEntry } from "./sitemap.js";

/** Nodes that share options, host limits, connections and cookies. Called without a context, each call stands alone. */
export interface WebClient {
  /** Fetches a URL, and gives its status, text and links. A node, and also a function for any step to call. */
  readonly fetchPage: Node<WebRequest, Page> & ((request: WebRequest, context?: Context) => Promise<Page>);
  /** Fetches a URL, and gives its status and parsed JSON. A node, and also a function for any step to call. */
  readonly fetchJson: Node<WebRequest, JsonResponse> &
    (<Data = unknown>(request: WebRequest, context?: Context) => Promise<JsonResponse<Data>>);
  /** Whether the URL is in scope and its site's robots.txt allows it: a test for `filter`. */
  readonly isAllowed: (url: string | URL, context?: Context) => Promise<boolean>;
  /** The pages of a sitemap or sitemap index. Given a site's root, those of all the sitemaps that the site declares. */
  readonly readSitemap: (url: string | URL, context?: Context) => AsyncGenerator<SitemapEntry, void>;
}

type Reader<In, Out> = (session: Session, input: In, caller: Caller) => Promise<Out>;

/**
 * Makes web nodes with options of your own, which may be a function of the run's input.
 *
 * @example const web = webClient(({ url }: Params) => ({ scope: url, robots: true, rate: { count: 5, perMs: 1000 } }))
 */
export function webClient<Params = never>(options: WebOptions | ((params: Params) => WebOptions) = {}): WebClient {
  if (typeof options !== "function") checkOptions(options);

  async function open(run: Pick<ResourceContext, "params" | "saved">): Promise<Session> {
    const { Session } = await import("./session.js");
    const settings = typeof options === "function" ? checkOptions(options(run.params())) : options;
    return Session.open(client, settings, run);
  }
  const sessions = resource("web client", open, (session) => session.close());

  /** Outside a run, the request stands in for the run's input. */
  const sessionFor = (input: unknown, context: Context | undefined): Promise<Session> =>
    isContext(context) ? context.use(sessions) : open({ params: <Input>() => input as Input, saved: () => undefined });

  function serve<In, Out>(read: Reader<In, Out>): (input: In, context?: Context) => Promise<Out> {
    return async (input, context) => {
      const session = await sessionFor(input, context);
      const caller = callerOf(context);
      try {
        return await read(session, input, caller);
      } finally {
        caller.close();
        if (!isContext(context)) await session.close();
      }
    };
  }

  const client: WebClient = {
    fetchPage: callable(serve(readPage), node("fetchPage", serve(readPage))),
    fetchJson: callable(serve(readJson), node("fetchJson", serve(readJson))),
    isAllowed: serve(readPermission),
    async *readSitemap(url, context) {
      const { sitemapEntries } = await import("./sitemap.js");
      const session = await sessionFor(url, context);
      const caller = callerOf(context);
      try {
        yield* sitemapEntries(session, url, caller);
      } finally {
        caller.close();
        if (!isContext(context)) await session.close();
      }
    },
  };
  return client;
}

/** `urls.map(fetchPage)` passes an index instead. */
function isContext(context: Context | undefined): context is Context {
  return typeof context === "object";
}

function callerOf(context: Context | undefined): Caller {
  return isContext(context) ? new Caller(context.signal, context) : new Caller(undefined);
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

/** Whether its site's robots.txt allows the URL: a test for `filter`. Each site's file is fetched once in a run. */
export const isAllowed: WebClient["isAllowed"] = defaults.isAllowed;

/** The pages of a sitemap or sitemap index. Given a site's root, those of all the sitemaps that the site declares. */
export const readSitemap: WebClient["readSitemap"] = defaults.readSitemap;
