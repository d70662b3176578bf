import type robotsParser from "robots-parser";
import { WebError } from "./errors.js";

/** What one origin's robots.txt says to one user agent. */
export interface RobotRules {
  allows(url: URL): boolean;
  /** From `Crawl-delay`, or 0. */
  readonly spacingMs: number;
  readonly sitemaps: readonly string[];
  /** Whether a public host wrote it. */
  readonly public: boolean;
}

interface RobotsFile {
  readonly status: number;
  readonly text: string;
  readonly public: boolean;
}

/** The package's types declare a default export that it does not have. */
type RobotsParser = typeof robotsParser.default;

/** RFC 9309 has crawlers read at least 500 KiB, and lets them ignore the rest. */
const MAX_CHARACTERS = 512 * 1024;
const MAX_SPACING_MS = 60_000;

/** Reads a response for /robots.txt as RFC 9309 says: a missing file allows all, and a failing server nothing. */
export async function robotRules(url: URL, file: RobotsFile, userAgent: string): Promise<RobotRules> {
  const { status, text } = file;
  if (status >= 500 || status === 429) {
    throw new WebError("ROBOTS_UNAVAILABLE", url, `answered ${status}, so it is not known what may be crawled`);
  }
  const parse = (await import("robots-parser")).default as unknown as RobotsParser;
  const whole = text.length > MAX_CHARACTERS ? text.slice(0, text.lastIndexOf("\n", MAX_CHARACTERS) + 1) : text;
  const robots = parse(url.href, status >= 200 && status < 300 ? whole : "");
  // Also finds the name in "Mozilla/5.0 (compatible; name/1.0)".
  const name = /compatible; *([\w-]+)/i.exec(userAgent)?.[1] ?? /[\w-]+/.exec(userAgent)?.[0];
  return {
    allows: (target) => target.pathname === "/robots.txt" || robots.isAllowed(target.href, name) === true,
    spacingMs: Math.min((robots.getCrawlDelay(name) ?? 0) * 1000, MAX_SPACING_MS),
    sitemaps: robots.getSitemaps(),
    public: file.public,
  };
}
