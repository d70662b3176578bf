import { decodeHTML, decodeHTMLAttribute } from "entities/decode";

/** Gives the value of the current start tag's attribute, by its name in lower case. */
export type Attribute = (name: string) => string | undefined;

// The HTML standard's tokenizer, as patterns. Each matches whatever follows, so none backtracks.
const SPACE = String.raw`\t\n\f\r `;
const NAME_END = `[${SPACE}/>]`;
const attributePattern = (open: string): string =>
  `[${SPACE}/]*${open}[^${SPACE}/>][^${SPACE}/>=]*)` +
  `(?:[${SPACE}]*=[${SPACE}]*(?:"${open}[^"]*)"?|'${open}[^']*)'?|${open}[^${SPACE}>]*)))?`;
const ATTRIBUTES = `(?:${attributePattern("(?:")})*`;

const RAW_TEXT = ["style", "title", "textarea", "xmp", "iframe", "noembed", "noframes"];
const WANTED = [
  "a",
  "area",
  "base",
  "frame",
  "link",
  "meta",
  "script",
  "plaintext",
  "/?svg",
  "/?template",
  ...RAW_TEXT,
];
const UNWANTED = [
  "[^<]+",
  `<(?!(?:${WANTED.join("|")})${NAME_END})/?[a-z][^${SPACE}/>]*${ATTRIBUTES}[${SPACE}/]*>?`,
  "<!--(?:-?>|[^]*?(?:--!?>|$))",
  "<(?:[!?]|/(?![a-z]))[^>]*>?",
  "<(?![a-z/])",
];

/** The count bounds the regex engine's stack. */
const SKIP = new RegExp(`(?:${UNWANTED.join("|")}){0,256}`, "iy");
const TAG_NAME = new RegExp(`<(?:${WANTED.join("|")})(?=${NAME_END})`, "iy");
const ATTRIBUTE = new RegExp(attributePattern("("), "y");
const ALL_ATTRIBUTES = new RegExp(ATTRIBUTES, "y");
const END_TAGS = new Map(RAW_TEXT.map((tag) => [tag, new RegExp(`</${tag}${NAME_END}`, "gi")]));
const SCRIPT_MARKS = new RegExp(`<!(?=--)|-->|</?script${NAME_END}`, "gi");

/**
 * Reports the few start tags that say where a page leads and what it is about, and returns the page's title. All else
 * is skipped inside the regex engine, which is several times as fast as a tokenizer that calls back for each token.
 */
export function scanTags(html: string, onTag: (tag: string, attribute: Attribute) => void): string | undefined {
  let title: string | undefined;
  let openDrawings = 0;
  let openTemplates = 0;
  let nameEnd = 0;
  const attribute: Attribute = (name) => attributeAt(html, nameEnd, name);

  for (let at = 0; (at = endOf(SKIP, html, at)) < html.length;) {
    nameEnd = endOf(TAG_NAME, html, at);
    if (nameEnd === 0) continue;
    const tag = html.slice(at + 1, nameEnd).toLowerCase();
    const attributesEnd = endOf(ALL_ATTRIBUTES, html, nameEnd);
    at = html.indexOf(">", attributesEnd) + 1;
    if (at === 0) break;
    if (openTemplates === 0) onTag(tag, attribute);
    if (tag === "a") continue;

    const closesItself = at - 2 >= attributesEnd && html[at - 2] === "/" && (openDrawings > 0 || tag === "svg");
    if (closesItself) continue;
    if (tag === "svg") openDrawings++;
    else if (tag === "/svg") openDrawings = Math.max(openDrawings - 1, 0);
    else if (tag === "template") openTemplates++;
    else if (tag === "/template") openTemplates = Math.max(openTemplates - 1, 0);
    else if (tag === "plaintext") break;
    else if (tag === "script") at = scriptEnd(html, at);
    else if (END_TAGS.has(tag)) {
      const end = find(END_TAGS.get(tag)!, html, at)?.index ?? html.length;
      // A `<title>` in a drawing is a tooltip.
      if (tag === "title" && openDrawings + openTemplates === 0) title ??= decodeHTML(html.slice(at, end));
      at = end;
    }
  }
  return title;
}

/** Where a sticky pattern's match ends, or 0 if it has none. */
function endOf(pattern: RegExp, html: string, at: number): number {
  pattern.lastIndex = at;
  pattern.test(html);
  return pattern.lastIndex;
}

function find(pattern: RegExp, html: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(html);
}

function attributeAt(html: string, at: number, name: string): string | undefined {
  for (let match = find(ATTRIBUTE, html, at); match; match = ATTRIBUTE.exec(html)) {
    if (match[1].toLowerCase() === name) return decodeHTMLAttribute(match[2] ?? match[3] ?? match[4] ?? "");
  }
  return undefined;
}

/** Between `<!--` and `-->`, a script may hold a whole `<script></script>` that does not end it. */
function scriptEnd(html: string, at: number): number {
  let state: "plain" | "comment" | "inner script" = "plain";
  for (let match = find(SCRIPT_MARKS, html, at); match; match = SCRIPT_MARKS.exec(html)) {
    const [mark] = match;
    if (mark === "-->") state = "plain";
    else if (mark === "<!") state = state === "plain" ? "comment" : state;
    else if (mark[1] !== "/") state = state === "comment" ? "inner script" : state;
    else if (state === "inner script") state = "comment";
    else return match.index;
  }
  return html.length;
}
