/** Options of {@link normalizeUrl}. */
export interface NormalizeOptions {
  /** What a relative URL is resolved against. */
  readonly base?: string | URL;
  /** Query parameters to remove, by name or pattern, such as `[/^utm_/, "sid"]`. */
  readonly dropParams?: readonly (string | RegExp)[];
  /** Sorts the query's parameters by name. */
  readonly sortParams?: boolean;
}

const ESCAPE = /%[\da-f]{2}/gi;
const STRAY_PERCENT = /%(?![\da-f]{2})/i;
const UNRESERVED = /[\w.~-]/;

/**
 * One spelling for all that name the same resource, without fragment, user and password, or `undefined` for anything
 * that is not an HTTP or HTTPS URL. `/docs` and `/docs/` stay apart, since a server may tell them apart.
 */
export function normalizeUrl(url: string | URL, options?: NormalizeOptions): string | undefined;
export function normalizeUrl(url: string | URL, index: number): string | undefined;
export function normalizeUrl(url: string | URL, given?: NormalizeOptions | number): string | undefined {
  const { base, dropParams = [], sortParams = false } = typeof given === "object" ? given : {};
  const parsed = parseHttpUrl(url, base);
  if (!parsed) return undefined;
  if (dropParams.length > 0 || sortParams) parsed.search = tidyQuery(parsed.search, dropParams, sortParams);
  return canonicalHref(parsed);
}

export function parseHttpUrl(url: string | URL, base?: string | URL): URL | undefined {
  try {
    const parsed = new URL(url, base);
    return parsed.protocol === "http:" || parsed.protocol === "https:" ? parsed : undefined;
  } catch {
    return undefined;
  }
}

export function canonicalHref(url: URL): string {
  const hasMore = url.username !== "" || url.password !== "" || url.href.includes("#") || url.href.endsWith("?");
  const href = hasMore ? url.origin + url.pathname + url.search : url.href;
  // Beside a stray percent sign, decoding could make a new escape.
  return href.includes("%") && !STRAY_PERCENT.test(href) ? href.replace(ESCAPE, canonicalEscape) : href;
}

function canonicalEscape(escape: string): string {
  const character = String.fromCharCode(parseInt(escape.slice(1), 16));
  return UNRESERVED.test(character) ? character : escape.toUpperCase();
}

/** Works on the text, since `URLSearchParams` would respell the values that stay. */
function tidyQuery(search: string, drop: readonly (string | RegExp)[], sort: boolean): string {
  const isDropped = (name: string): boolean =>
    drop.some((rule) => (typeof rule === "string" ? rule === name : name.search(rule) >= 0));
  const params = (search.slice(1).match(/[^&]+/g) ?? [])
    .map((text) => ({ text, name: [...new URLSearchParams(`&${text}`).keys()][0] }))
    .filter(({ name }) => !isDropped(name));
  if (sort) params.sort((a, b) => compareText(a.name, b.name));
  return `?${params.map(({ text }) => text).join("&")}`;
}

export function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
