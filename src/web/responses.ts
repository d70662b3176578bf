/** What every response has. It is plain data, so it can go to a thread or into a journal. */
export interface WebResponse {
  /** The URL that answered, after redirects and normalised. */
  url: string;
  status: number;
  /** Whether the status is from 200 to 299. */
  ok: boolean;
  /** By lower-case name. Repeats are joined by commas, and those of `set-cookie` by line breaks. */
  headers: Record<string, string>;
  /** The media type without its parameters, such as `text/html`, or `""` if it is not known. */
  type: string;
  /** The URLs that redirected on the way to `url`, starting with the one requested. */
  redirects: string[];
  /** The target of a redirect that was not followed. */
  location: string | undefined;
  /** Whether the body came from the `cache` folder. */
  cached: boolean;
}

/** What `fetchPage` gives. */
export interface Page extends WebResponse {
  /** The decoded body, or `""` if it is not text or was not downloaded. */
  text: string;
  /** What `text` was decoded from, such as `utf-8` or `windows-1252`. */
  charset: string;
  /** With `download: "all"`, a body that is not text. */
  bytes: Buffer | undefined;
  /** Where the page leads: the distinct, normalised targets of its links and frames if it is `ok`, or else `location`. */
  links: string[];
  /** Whether the host is on the public internet. If so, its links to private addresses are left out. */
  public: boolean;
}

/** What `download` gives. */
export interface Download extends WebResponse {
  /** The request's `to`. */
  path: string;
  /** The file's length in bytes. */
  size: number;
}

/** What `fetchJson` gives. Test `ok` to narrow `data`, whose type is stated by you and not checked. */
export type JsonResponse<Data = unknown> = WebResponse &
  (
    | { ok: true; /** `undefined` if the body is empty. */ data: Data }
    | { ok: false; /** The body as JSON if it is that, or else as text. */ data: unknown }
  );

export function isHtml(type: string): boolean {
  return type === "text/html" || type === "application/xhtml+xml";
}

export function isText(type: string): boolean {
  return /^(?:$|text\/)|[/+](?:xml|json|x-ndjson|javascript|yaml)$/.test(type);
}

export function mediaType(contentType = ""): string {
  return contentType.split(/[;,]/, 1)[0].trim().toLowerCase();
}
