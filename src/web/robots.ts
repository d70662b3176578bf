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

/** The rules of all the groups that name one agent. */
interface Group {
  readonly rules: Rule[];
  delayMs: number;
}

interface Rule {
  readonly allows: boolean;
  readonly length: number;
  /** For each of its {@link spellings}, the text between its `*`. */
  readonly patterns: string[][];
}

/** RFC 9309 has crawlers read at least 500 KiB, and lets them ignore the rest. */
const MAX_CHARACTERS = 512 * 1024;
const MAX_SPACING_MS = 60_000;
const RECORD = /^[ \t]*([a-z-]+)[ \t]*:([^#\r\n]*)/gim;

/** Reads a response for /robots.txt as RFC 9309 says: a missing file allows all, and a failing server nothing. */
export function robotRules(url: URL, file: RobotsFile, userAgent: string): RobotRules {
  const { status, text } = file;
  if (status >= 500 || status === 429) {
    throw new WebError("ROBOTS_UNAVAILABLE", url, `answered ${status}, so it is not known what may be crawled`);
  }
  const whole = text.length > MAX_CHARACTERS ? text.slice(0, MAX_CHARACTERS).replace(/(?<=[\r\n]).*$/, "") : text;
  // Also finds the name in "Mozilla/5.0 (compatible; name/1.0)".
  const name = /compatible; *([\w-]+)/i.exec(userAgent)?.[1] ?? /[\w-]+/.exec(userAgent)?.[0] ?? "*";
  const { group, sitemaps } = parse(status >= 200 && status < 300 ? whole : "", name.toLowerCase());
  // The longest rule that matches decides, and Allow wins a tie.
  const rules = group.rules.sort((a, b) => b.length - a.length || Number(b.allows) - Number(a.allows));
  return {
    allows({ pathname, search, href }) {
      if (rules.length === 0 || pathname === "/robots.txt") return true;
      const path = pathname + (search || (href.endsWith("?") ? "?" : ""));
      const targets = spellings(path.replaceAll("*", "%2A").replaceAll("$", "%24"));
      return (
        rules.find(({ patterns }) => patterns.some((parts, n) => matches(parts, `${targets[n]}$`)))?.allows ?? true
      );
    },
    spacingMs: Math.min(group.delayMs, MAX_SPACING_MS),
    sitemaps,
    public: file.public,
  };
}

function parse(text: string, name: string): { group: Group; sitemaps: string[] } {
  const groups = new Map<string, Group>();
  const sitemaps: string[] = [];
  const current = new Set<Group>();
  // Only a rule ends a group's list of agents. Other records must not.
  let hasRules = false;
  for (const record of text.matchAll(RECORD)) {
    const [field, value] = [record[1].toLowerCase(), record[2].trim()];
    if (field === "user-agent") {
      if (hasRules) current.clear();
      hasRules = false;
      const agent = /^(?:[\w-]+|\*(?!\S))/.exec(value)?.[0].toLowerCase();
      if (agent !== name && agent !== "*") continue;
      if (!groups.has(agent)) groups.set(agent, { rules: [], delayMs: 0 });
      current.add(groups.get(agent)!);
    } else if (field === "allow" || field === "disallow") {
      hasRules = true;
      if (value !== "") for (const { rules } of current) rules.push(ruleOf(value, field === "allow"));
    } else if (field === "crawl-delay" && Number(value) > 0) {
      for (const group of current) group.delayMs = Number(value) * 1000;
    } else if (field === "sitemap" && value !== "") sitemaps.push(value);
  }
  return { group: groups.get(name) ?? groups.get("*") ?? { rules: [], delayMs: 0 }, sitemaps };
}

/** A target is given a `$` at its end, so the same character ends a pattern and needs no case of its own. */
function ruleOf(pattern: string, allows: boolean): Rule {
  const both = spellings(pattern.replace(/\$(?!$)/g, "%24"));
  return { allows, length: both[0].length, patterns: both.map((spelling) => spelling.split("*")) };
}

/**
 * Rules and URLs are compared as bytes, with escapes undone unless that would make a delimiter or a wildcard. In a
 * query `/` and `?` delimit nothing, so the second spelling undoes those there too.
 */
function spellings(path: string): [string, string] {
  const bytes = Buffer.from(path).toString("latin1");
  const plain = bytes.replace(/%[\da-f]{2}/gi, (escape) => {
    const byte = String.fromCharCode(parseInt(escape.slice(1), 16));
    return "/?&=%*$".includes(byte) ? escape.toUpperCase() : byte;
  });
  return [plain, plain.replace(/\?.*/s, (query) => query.replaceAll("%2F", "/").replaceAll("%3F", "?"))];
}

/** Taking each part at its earliest place never loses a match, so nothing is tried twice. */
function matches(parts: string[], target: string): boolean {
  if (!target.startsWith(parts[0])) return false;
  for (let n = 1, at = parts[0].length; n < parts.length; at += parts[n++].length) {
    if ((at = target.indexOf(parts[n], at)) < 0) return false;
  }
  return true;
}
