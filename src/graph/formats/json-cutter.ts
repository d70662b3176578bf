import { messageOf } from "../../errors/message.js";
import type { FileError } from "../../text/file-error.js";
import { parseJson } from "../../text/json-exact.js";
import { countOf } from "../../text/lines.js";
import type { Properties } from "../columns.js";
import type { GraphImporter } from "./importer.js";
import { MAX_DEPTH } from "./values.js";

const [LF, SPACE, QUOTE, COMMA, BACKSLASH, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Array.from(
  '\n ",\\[]{}',
  (mark) => mark.charCodeAt(0),
);
/** Half of what a string can hold. */
const LONGEST_PART = 2 ** 28;
const ITEMS_AT_ONCE = 256;

/** Hears the parts of a JSON object, with `importer.line` at the start of each. */
export interface JsonParts {
  /** Whether the array of this name is given an item at a time. As a member it is then empty. */
  isList(name: string): boolean;
  item(list: string, index: number, value: unknown): void;
  member(name: string, value: unknown): void;
}

/**
 * Cuts a JSON object into its members, and its long arrays into their items, by counting brackets. `JSON.parse` reads
 * and checks each part, which is several times as fast as a streaming parser and holds as little.
 */
export class JsonCutter {
  private line = 1;
  private depth = 0;
  private closed = false;
  /** The part being cut: its text in earlier pieces, and its first line, or 0 while it is blank. */
  private earlier = "";
  private partLine = 0;
  private members = 0;
  private list: { readonly name: string; readonly opening: string; items: number } | undefined;
  /** The latest items and their lines. One call of `JSON.parse` for many is faster. */
  private waiting: string[] = [];
  private waitingLines: number[] = [];

  constructor(
    private readonly importer: GraphImporter,
    private readonly parts: JsonParts,
  ) {}

  /** Takes whole lines, so that no string is divided. */
  write(text: string): void {
    let start = 0;
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code <= SPACE) {
        if (code === LF) this.line++;
      } else if (this.depth <= (this.list ? 2 : 1) && this.cutAt(code, text, start, at)) {
        start = at + 1;
      } else {
        this.partLine ||= this.line;
        if (code === QUOTE) at = this.endOfString(text, at);
        else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) this.depth--;
        else if ((code === OPEN_OBJECT || code === OPEN_ARRAY) && ++this.depth > MAX_DEPTH) {
          throw this.error(`the JSON is nested over ${MAX_DEPTH} deep`);
        }
      }
    }
    this.handOnItems();
    if (this.partLine === 0) return;
    if (this.earlier.length + text.length - start > LONGEST_PART) {
      throw this.error(`a value starts here that is over ${LONGEST_PART} characters long`, this.partLine);
    }
    this.earlier += text.slice(start);
  }

  end(): void {
    if (this.depth > 0) throw this.error("the JSON is cut short");
  }

  /** Returns whether the character ends a part, which it then hands on. */
  private cutAt(code: number, text: string, start: number, end: number): boolean {
    const { list } = this;
    if (this.depth === 0) {
      if (this.closed) throw this.error("this is not valid JSON: there is more after its end");
      if (code !== OPEN_OBJECT) throw this.error("this is not node-link JSON, which is an object");
      this.depth = 1;
    } else if (code === COMMA || code === (list ? CLOSE_ARRAY : CLOSE_OBJECT)) {
      const isEmptyWhole = code !== COMMA && this.partLine === 0 && (list ? list.items : this.members) === 0;
      if (!isEmptyWhole) this.handOn(this.take(text, start, end));
      if (code !== COMMA) this.close();
    } else if (code === CLOSE_ARRAY || code === CLOSE_OBJECT) {
      throw this.error(`this is not valid JSON: a ${text[end]} closes nothing`);
    } else {
      return code === OPEN_ARRAY && !list && this.openList(this.earlier + text.slice(start, end));
    }
    return true;
  }

  private openList(opening: string): boolean {
    const [name] = Object.keys(this.parse(`{${opening.trimStart()}[]}`) as Properties);
    if (!this.parts.isList(name)) return false;
    this.list = { name, opening, items: 0 };
    this.earlier = "";
    this.partLine = 0;
    this.depth++;
    return true;
  }

  private close(): void {
    this.closed = --this.depth === 0;
    if (!this.list) return;
    this.handOnItems();
    this.earlier = `${this.list.opening}[]`;
    this.partLine = this.line;
    this.list = undefined;
  }

  private take(text: string, start: number, end: number): string {
    if (this.partLine === 0) throw this.error("this is not valid JSON: a comma has no value beside it");
    return this.earlier + text.slice(start, end);
  }

  private handOn(part: string): void {
    if (this.list) {
      this.list.items++;
      this.waitingLines.push(this.partLine);
      if (this.waiting.push(part) === ITEMS_AT_ONCE) this.handOnItems();
    } else {
      this.members++;
      this.importer.line = this.partLine;
      this.parts.member(...Object.entries(this.parse(`{${part.trimStart()}}`) as Properties)[0]);
    }
    this.earlier = "";
    this.partLine = 0;
  }

  private handOnItems(): void {
    const { list, waiting, waitingLines } = this;
    if (!list) return;
    this.waiting = [];
    this.waitingLines = [];
    let values: unknown[];
    try {
      values = parseJson(`[${waiting.join()}]`) as unknown[];
    } catch {
      values = waiting.map((part, at) => this.parse(part, waitingLines[at]));
    }
    values.forEach((value, at) => {
      this.importer.line = waitingLines[at];
      this.parts.item(list.name, list.items - values.length + at, value);
    });
  }

  private endOfString(text: string, opening: number): number {
    for (let at = opening + 1, code; (code = text.charCodeAt(at)) >= SPACE; at++) {
      if (code === QUOTE) return at;
      if (code === BACKSLASH) at++;
    }
    throw this.error("this is not valid JSON: a string is not closed, or holds a control character");
  }

  private parse(part: string, firstLine = this.partLine || this.line): unknown {
    try {
      return parseJson(part);
    } catch (error) {
      // Only some of V8's messages give a position. The others leave the line at which the part starts.
      const [, problem, position = "0"] = /^(.*?)(?:(?: in JSON)? at position (\d+).*|, \S*".*)?$/s.exec(
        messageOf(error),
      )!;
      const before = part.slice(0, Number(position)).trimStart();
      const hint = /'[NI]'$/.test(problem) ? ". If that starts Python's NaN or Infinity, write null or 1e999" : "";
      const line = firstLine + countOf("\n", before, 0, before.length);
      throw this.error(`this is not valid JSON: ${problem.slice(0, 100)}${hint}`, line, error);
    }
  }

  private error(problem: string, line = this.line, cause?: unknown): FileError {
    this.importer.line = line;
    return this.importer.error("BAD_FORMAT", problem, cause);
  }
}
