import { messageOf } from "../errors/message.js";
import { parseJson } from "../text/json-exact.js";
import { isPlainlyPrivate } from "./addresses.js";
import { decodeBody } from "./charset.js";
import { WebError } from "./errors.js";
import { extractLinks } from "./html/summary.js";
import type { Caller } from "./http/caller.js";
import type { WebRequest } from "./request.js";
import { isHtml, isText, type JsonResponse, type Page } from "./responses.js";
import type { Session } from "./session.js";
import { parseHttpUrl } from "./url.js";

const ACCEPT_PAGE = "text/html, application/xhtml+xml, */*;q=0.8";
const LOOKS_LIKE_HTML = /^\s*<(?:!doctype html|!--|html|head|body|title|script|style|table|div|h1|a|p)[\s>]/i;
const WANTS = { html: (type: string) => type === "" || isHtml(type), text: isText, all: () => true };

export async function readPage(session: Session, request: WebRequest, caller: Caller): Promise<Page> {
  const { download = "text", links = true } = session.options;
  const purpose = { accept: ACCEPT_PAGE, provenance: "link", wants: WANTS[download] } as const;
  const { response, answer } = await session.fetch(request, purpose, caller);
  if (answer.public) session.guard.notePublicPage();
  const hasText = isText(response.type) && WANTS[download](response.type);
  const text = hasText ? decodeBody(answer.body, answer.headers["content-type"]) : "";
  const type = response.type === "" && LOOKS_LIKE_HTML.test(text) ? "text/html" : response.type;
  const bytes = download === "all" && !hasText ? answer.body : undefined;
  const page: Page = Object.assign(response, { type, text, bytes, links: [], public: answer.public });
  const found = links && page.ok && isHtml(type) ? extractLinks(page) : redirectOf(page);
  page.links = found.filter((link) => session.scope.has(link));
  return page;
}

function redirectOf(page: Page): string[] {
  const { location } = page;
  return location === undefined || (page.public && isPlainlyPrivate(new URL(location).hostname)) ? [] : [location];
}

export async function readJson(session: Session, request: WebRequest, caller: Caller): Promise<JsonResponse> {
  const { response, answer } = await session.fetch(
    request,
    { accept: "application/json", provenance: "program" },
    caller,
  );
  const text = decodeBody(answer.body, answer.headers["content-type"]);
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
