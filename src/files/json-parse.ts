import { parseJson } from "../formats/json-exact.js";
import { JsonShape } from "./json-shape.js";

/** Parses the lines of one file, learning their shape as it goes. */
export class JsonLineParser {
  private shape: JsonShape | undefined;
  /** Lines in a row that the shape has not fitted. */
  private misses = 0;
  /** Learning is slow, so each lesson waits twice as long as the last. */
  private patience = 8;

  parse(line: string): unknown {
    let value: unknown;
    try {
      value = this.shape?.parse(line);
    } catch {
      // The full parser decides, and words the error.
    }
    if (value !== undefined) {
      this.misses = 0;
      return value;
    }
    value = parseJson(line);
    if (++this.misses === this.patience) {
      this.shape = JsonShape.of(value, parseJson);
      this.misses = 0;
      this.patience *= 2;
    }
    return value;
  }
}
