import { RowShape } from "./row-shape.js";

const PLAIN_STRING = String.raw`"([^"\\\0-\x1f]*)"`;
/** A literal, or a number too short to need a BigInt. */
const SCALAR = String.raw`-?(?:0|[1-9]\d{0,14})(?:\.\d+)?|true|false|null`;
/** These two only find where a value ends. The full parser checks and reads it. */
const ESCAPED_STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)+"`;
const SHALLOW_ARRAY = String.raw`\[[^[\]]*(?:\[[^[\]]*\][^[\]]*)*\]`;
/** No text matches in two ways, so a line that does not fit is given up in linear time. */
const VALUE = `(?:${PLAIN_STRING}|(${SCALAR}|${ESCAPED_STRING}|${SHALLOW_ARRAY}))`;
const SIMPLE_KEY = /^[\p{L}\p{N}_ @#:-]*$/u;
const MAX_KEYS = 100;

interface ObjectLayout {
  readonly shape: RowShape;
  /** For each key, the object nested there, or the number of the first of its two groups in the pattern. */
  readonly members: readonly (ObjectLayout | number)[];
}

/**
 * Reads lines that have the same keys as an example, as most lines of a file do, with one regular expression. That
 * is several times as fast as `JSON.parse`, which looks up every key and short string in a table of the whole heap.
 */
export class JsonShape {
  private constructor(
    private readonly pattern: RegExp,
    private readonly layout: ObjectLayout,
    private readonly parseFully: (text: string) => unknown,
  ) {}

  /** `undefined` if the example is not an object, or has too many keys or unusual ones. */
  static of(example: unknown, parseFully: (text: string) => unknown): JsonShape | undefined {
    let source = "";
    let groups = 1;
    let keyCount = 0;
    const describe = (object: Record<string, unknown>): ObjectLayout | undefined => {
      const keys = Object.keys(object);
      if ((keyCount += keys.length) > MAX_KEYS || !keys.every((key) => SIMPLE_KEY.test(key))) return undefined;
      const members: (ObjectLayout | number)[] = [];
      source += "\\{";
      for (const key of keys) {
        source += `${members.length > 0 ? ", ?" : ""}"${key}": ?`;
        const value = object[key];
        const member = isObject(value) ? describe(value) : groups;
        if (member === undefined) return undefined;
        if (member === groups) {
          source += VALUE;
          groups += 2;
        }
        members.push(member);
      }
      source += "\\}";
      return { shape: new RowShape(keys), members };
    };
    const layout = isObject(example) ? describe(example) : undefined;
    return layout && new JsonShape(new RegExp(`^${source}$`), layout, parseFully);
  }

  /** The line's value, or `undefined` if it has another shape. Throws if a value in it is not valid JSON. */
  parse(line: string): object | undefined {
    const match = this.pattern.exec(line);
    return match ? this.build(this.layout, match) : undefined;
  }

  private build({ shape, members }: ObjectLayout, match: readonly (string | undefined)[]): object {
    const { keys } = shape;
    const object = shape.create<unknown>();
    for (let index = 0; index < keys.length; index++) {
      const member = members[index];
      object[keys[index]] =
        typeof member === "number" ? (match[member] ?? this.convert(match[member + 1]!)) : this.build(member, match);
    }
    return object;
  }

  private convert(text: string): unknown {
    switch (text[0]) {
      case "t":
        return true;
      case "f":
        return false;
      case "n":
        return null;
      case '"':
      case "[":
        return this.parseFully(text);
      default:
        return Number(text);
    }
  }
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
