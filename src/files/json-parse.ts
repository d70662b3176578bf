import { endianness } from "node:os";
import { parseJson } from "../text/json-exact.js";
import { KeyTree } from "./json-keys.js";
import { JsonScanner, MAX_DEPTH } from "./json-scanner.js";

/** Shorter text does not repay the learning. Longer text has a very long line, which `JSON.parse` reads as fast. */
const SCANNED_LENGTHS = { least: 4096, most: 262_144 };
const MAX_LESSONS = 256;
const MAX_REST = 64;
/** The scanner views UTF-16LE as an array of numbers. */
const CAN_SCAN = endianness() === "LE";

/** Parses the lines of one file: with the scanner where it can, learning their keys as it goes. */
export class JsonLineParser {
  private readonly scanner = new JsonScanner();
  private readonly keys = new KeyTree();
  private scanning = false;
  private lessons = 0;
  /** Lines in a row that the scanner has declined, and how many it now sits out for that. */
  private misses = 0;
  private rest = 0;

  /** Sets the text that the next lines are a part of. */
  load(text: string): void {
    this.scanning = CAN_SCAN && text.length >= SCANNED_LENGTHS.least && text.length <= SCANNED_LENGTHS.most;
    if (this.scanning) this.scanner.load(text);
  }

  /** The value of the line at `start` in the text, or `undefined` if it is blank. Throws if it is not valid JSON. */
  parse(line: string, start: number): unknown {
    if (!this.scanning || --this.rest >= 0) return parseLine(line);
    let value = this.scanner.line(start, start + line.length, this.keys.root);
    if (value !== undefined) {
      this.misses = this.rest = 0;
      return value;
    }
    this.rest = Math.min(this.misses++ >> 2, MAX_REST);
    value = parseLine(line);
    // A line with an escape was declined for that, and must not use up the lessons.
    if (this.lessons < MAX_LESSONS && value !== undefined && !line.includes("\\")) {
      this.lessons++;
      this.keys.learn(value, MAX_DEPTH);
    }
    return value;
  }
}

function parseLine(line: string): unknown {
  // This also drops the byte order mark that joining two files leaves in the middle.
  const text = line.trim();
  return text === "" ? undefined : parseJson(text);
}
