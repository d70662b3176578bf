import { messageOf } from "../errors/message.js";
import { parseJson } from "../text/json-exact.js";
import { isPlainlyPrivate } from "./addresses.js";
import { NO_TEXT } from "./charset.js";
import { WebError } from "./errors.js";
import { extractLinks } from "./html/summary.js";
import type { Caller } from "./http/caller.js";
import type { BrowserCookie } from "./http/cookies.js";
import { firstHop, type WebRequest } from "./request.js";
import { isHtml, isText, type JsonResponse, type Page } from "./responses.js";
import type { Session } from "./session.js";
import { parseHttpUrl } from "./url.js";

const ACCEPT_PAGE = "text/html, application/xhtml+xml, */*;q=0.8";
const LOOKS_LIKE_HTML = /^\s*<(?:!doctype html|!--|html|head|body|title|script|style|table|div|h1|a|p)[\s>]/i;
const WANTS = { html: (type: string) => type === "" || isHtml(type), text: isText, all: () => true };

export async function readPage(session: Session, request: WebRequest, caller: Caller): Promise<Page> {
  const { download = "text", links = true } = session.options;
  const purpose = { accept: ACCEPT_PAGE, provenance: "link", wants: WANTS[download] } as const;
  const fetched = await session.fetch(request, purpose, caller);
  const { response, answer } = fetched;
  if (answer.public) session.guard.notePublicPage();
  const hasText = isText(response.type) && WANTS[download](response.type);
  const { text, charset } = hasText ? fetched.decode() : NO_TEXT;
  const type = response.type === "" && LOOKS_LIKE_HTML.test(text) ? "text/html" : response.type;
  const bytes = download === "all" && !hasText ? answer.body : undefined;
  const page: Page = Object.assign(response, { type, text, charset, bytes, links: [], public: answer.public });
  const found = links && page.ok && isHtml(type) ? extractLinks(page) : redirectOf(page);
  page.links = found.filter((link) => session.scope.has(link));
  return page;
}

function redirectOf(page: Page): string[] {
  const { location } = page;
  return location === undefined || (page.public && isPlainlyPrivate(new URL(location).hostname)) ? [] : [location];
}

export async function readJson(session: Session, request: WebRequest, caller: Caller): Promise<JsonResponse> {
  const fetched = await session.fetch(request, { accept: "application/json", provenance: "program" }, caller);
  const { response } = fetched;
  const { text } = fetched.decode();
  try {
    return Object.assign(response, { data: text.trim() === "" ? undefined : parseJson(text) });
  } catch (error) {
    if (!response.ok) return { ...response, data: text };
    // The parser's message quotes the body, which may hold a token.
    const place = /at position \d+/.exec(messageOf(error))?.[0] ?? "at all";
    const problem = `answered ${response.status} with ${response.type || "a body"} that is not JSON ${place}`;
    throw new WebError("BAD_BODY", response.url, problem);
  }
}

export async function readPermission(session: Session, given: string | URL, caller: Caller): Promise<boolean> {
  const url = parseHttpUrl(given);
  return url !== undefined && session.scope.has(url) && (await session.robotRules(url, "link", caller)).allows(url);
}

export async function readCookies(session: Session, given: string | URL, caller: Caller): Promise<BrowserCookie[]> {
  const { url } = firstHop(given, {});
  if (!session.cookies)
    throw new WebError("INVALID_REQUEST", url, "this client keeps no cookies. Give it cookies: true");
  if (!caller.isLogin) await session.login?.settled(caller);
  return session.cookies.forBrowser(url);
}
