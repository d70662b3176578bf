import { messageOf } from "../../errors/message.js";
import type { FileError } from "../../text/file-error.js";
import { JsonArrayScanner } from "../../text/json-array.js";
import { parseJson } from "../../text/json-exact.js";
import { countOf } from "../../text/lines.js";
import type { GraphImporter, Text } from "./importer.js";

/** Half of what a string can hold. */
const LONGEST_PART = 2 ** 28;
const ITEMS_AT_ONCE = 256;
/** The arrays that are read an item at a time. */
const LIST_START = /[{,]\s*"(nodes|edges|links)"\s*:\s*(?=\[)/y;
const LIST_END = /\]\s*(?=[,}])/y;
const BLANKS = /\s*/y;

/** Takes the parts of a JSON object, with `importer.line` at the start of each. */
export interface JsonParts {
  item(list: string, index: number, value: unknown): void;
  /** An array that comes as items is empty here. */
  member(name: string, value: unknown): void;
}

/** Reads a JSON object, holding one member, or a few nodes or edges, at a time. */
export async function readMembers(text: Text, importer: GraphImporter, parts: JsonParts): Promise<void> {
  const reader = new MemberReader(importer, parts);
  let pending = "";
  let wanted = 0;
  for await (const piece of text) {
    if (pending.length + piece.length > LONGEST_PART)
      throw reader.error(`a value starts here that is over ${LONGEST_PART} characters long`);
    if ((pending += piece).length < wanted) continue;
    pending = reader.read(pending, false);
    // Waiting for twice as much keeps the cost of a long value linear.
    wanted = 2 * pending.length;
  }
  reader.read(pending, true);
}

/** The scanner finds where each part ends, and `JSON.parse` reads and checks it. A part starts at a bracket or comma. */
class MemberReader {
  private line = 1;
  private opened = false;
  private list: { readonly name: string; count: number } | undefined;

  constructor(
    private readonly importer: GraphImporter,
    private readonly parts: JsonParts,
  ) {}

  /** Reads the parts that are whole, and returns the rest of the text. */
  read(text: string, ended: boolean): string {
    const scanner = new JsonArrayScanner(text, ended);
    for (let at = 0, end; ; at = end) {
      if (!this.opened) {
        end = matchEnd(BLANKS, text, at);
        this.line += countOf("\n", text, at, end);
        if (end === text.length && !ended) return "";
        if (text[end] !== "{") throw this.error("this is not node-link JSON, which is an object");
        this.opened = true;
        continue;
      }
      if (ended && at === text.length) throw this.error("the JSON is cut short");
      end = this.list ? this.readItems(text, at, scanner) : this.readMember(text, at, scanner);
      if (end < 0) return text.slice(at);
      if (end === text.length && !this.list) return "";
    }
  }

  error(problem: string, line = this.line, cause?: unknown): FileError {
    this.importer.line = line;
    return this.importer.error("BAD_FORMAT", problem, cause);
  }

  /** Returns where the next part starts, or -1 if more text is needed. So does `readItems`. */
  private readMember(text: string, at: number, scanner: JsonArrayScanner): number {
    let end = matchEnd(LIST_START, text, at);
    this.importer.line = this.lineOfValue(text, at);
    if (end >= 0) {
      this.list = { name: /\w+/.exec(text.slice(at, end))![0], count: 0 };
      this.parts.member(this.list.name, []);
    } else {
      if ((end = scanner.next(at)) < 0) return -1;
      if (text[at] === "]") throw this.error("this is not valid JSON: a ] closes nothing");
      // The last part brings its own closing brace, and after a list it is nothing else.
      const json = `{${text[at] === "}" ? "}" : ""}${text.slice(at + 1, end)}${end < text.length ? "}" : ""}`;
      const members = Object.entries(this.parse(json, this.line) as object);
      if (members.length === 0 && (text[at] === "," || end < text.length))
        throw this.error("this is not valid JSON: a comma has no value beside it");
      for (const [name, value] of members) this.parts.member(name, value);
    }
    this.line += countOf("\n", text, at, end);
    return end;
  }

  private readItems(text: string, start: number, scanner: JsonArrayScanner): number {
    const list = this.list!;
    if (text[start] === "]") {
      const end = matchEnd(LIST_END, text, start);
      if (end < 0 && /\S/.test(text.slice(start + 1)))
        throw this.error("this is not valid JSON: a comma or } must follow the array");
      if (end < 0) return scanner.next(start);
      this.line += countOf("\n", text, start, end);
      this.list = undefined;
      return end;
    }
    const lines: number[] = [];
    const starts: number[] = [];
    let at = start;
    for (
      let end, before = scanner.lines;
      lines.length < ITEMS_AT_ONCE && text[at] !== "]";
      at = end, before = scanner.lines
    ) {
      if ((end = scanner.next(at)) < 0) break;
      starts.push(at);
      lines.push(this.lineOfValue(text, at));
      this.line += scanner.lines - before;
      if (end === text.length) throw this.error("the JSON is cut short");
    }
    if (lines.length === 0) return -1;
    let values: unknown[];
    try {
      // One call for many items is faster, but does not say which one is wrong.
      values = parseJson(`[${text.slice(start + 1, at)}]`) as unknown[];
    } catch {
      values = starts.flatMap((from, index) =>
        this.parse(`[${text.slice(from + 1, starts[index + 1] ?? at).trimStart()}]`, lines[index]),
      );
    }
    if (values.length < lines.length && (text[start] !== "[" || text[at] !== "]" || lines.length > 1))
      throw this.error("this is not valid JSON: a comma has no value beside it");
    values.forEach((value, index) => {
      this.importer.line = lines[index];
      this.parts.item(list.name, list.count++, value);
    });
    return at;
  }

  /** The line of the first thing after the bracket or comma at `at`. */
  private lineOfValue(text: string, at: number): number {
    let { line } = this;
    for (let code; (code = text.charCodeAt(++at)) <= 32;) if (code === 10) line++;
    return line;
  }

  private parse(json: string, firstLine: number): unknown {
    try {
      return parseJson(json);
    } catch (error) {
      // Only some of V8's messages give a position. The others leave the line at which the value starts.
      const [, problem, position] = /^(.*?)(?:(?: in JSON)? at position (\d+).*|, \S*".*)?$/s.exec(messageOf(error))!;
      const line = firstLine + countOf("\n", json, 0, position ? Number(position) : matchEnd(BLANKS, json, 1));
      throw this.error(`this is not valid JSON: ${problem.slice(0, 100)}`, line, error);
    }
  }
}

function matchEnd(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at;
  return pattern.test(text) ? pattern.lastIndex : -1;
}
