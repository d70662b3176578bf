import { type ParsedElementInfo, type ParsedTokenInfo, Tokenizer, TokenParser, TokenType } from "@streamparser/json";
import { messageOf, preview } from "../../errors/message.js";
import { FileError } from "../../formats/file-error.js";
import type { Properties } from "../columns.js";
import { type Id, idFromText, isId } from "../ids.js";
import type { Draft, Text } from "./draft.js";
import { jsonText, MAX_DEPTH, parseExactNumber } from "./values.js";

const LISTS = ["nodes", "edges", "links"];
const PATHS = [...LISTS.map((name) => `$.${name}.*`), "$.directed", "$.graph", "$.options", "$.attributes"];
const GRAPHOLOGY_EDGE_FIELDS = ["key", "source", "target", "attributes", "undirected"];
const SHAPE = 'an object with the arrays "nodes" and "edges" (or "links")';
const LF = 0x0a;

/** Rounding would merge 64-bit ids that differ in their last digits. */
class ExactTokenizer extends Tokenizer {
  protected override parseNumber(text: string): number {
    return (text.length < 16 ? Number(text) : parseExactNumber(text)) as number;
  }
}

function isObject(value: unknown): value is Properties {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads the node-link JSON of networkx, D3 and graphology, holding one node or edge at a time. */
class NodeLinkReader {
  private readonly tokenizer = new ExactTokenizer();
  private readonly parser = new TokenParser({ paths: PATHS, keepStack: false });
  private line = 1;
  private depth = 0;
  /** The last string at the top level, which is the name of whatever opens next. */
  private member = "";
  private previous: TokenType | undefined;
  private hasEdges = false;
  /** Known from the first node: graphology's have a `key`, and keep their properties under `attributes`. */
  private isGraphology: boolean | undefined;

  constructor(private readonly draft: Draft) {
    this.tokenizer.onToken = (token) => this.readToken(token);
    this.parser.onValue = (element) => this.readValue(element);
  }

  /** Feeds the parser a line at a time, as it counts none itself. */
  write(piece: string): void {
    const bytes = Buffer.from(piece);
    for (let start = 0; start < bytes.length;) {
      const end = bytes.indexOf(LF, start) + 1 || bytes.length;
      this.parse(() => this.tokenizer.write(bytes.subarray(start, end)));
      if (bytes[end - 1] === LF) this.line++;
      start = end;
    }
  }

  end(): void {
    this.parse(() => this.tokenizer.end());
    if (this.depth > 0) throw this.draft.error("BAD_FORMAT", "the JSON is cut short");
    if (!this.hasEdges) throw this.draft.error("BAD_FORMAT", `this is not node-link JSON, which is ${SHAPE}`);
  }

  private parse(step: () => void): void {
    try {
      step();
    } catch (error) {
      if (error instanceof FileError) throw error;
      this.draft.line = this.line;
      const problem = messageOf(error).replace(/ (?:at chunk position|at position|in state|\(state).*/s, "");
      const hint = /"[NI]"$/.test(problem) ? ". If that starts Python's NaN or Infinity, write null or 1e999" : "";
      throw this.draft.error("BAD_FORMAT", `this is not valid JSON: ${problem.slice(0, 100)}${hint}`, error);
    }
  }

  private readToken(info: ParsedTokenInfo): void {
    const { token } = info;
    // Within a node or an edge, the line stays that of its start.
    if (this.depth <= 2) this.draft.line = this.line;
    if (this.depth === 1 && this.previous === TokenType.COLON && LISTS.includes(this.member)) {
      if (token !== TokenType.LEFT_BRACKET) throw this.draft.error("BAD_FORMAT", `"${this.member}" must be an array`);
      this.hasEdges ||= this.member !== "nodes";
    }
    this.previous = token;
    if (token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET) {
      if (++this.depth > MAX_DEPTH) throw this.draft.error("BAD_FORMAT", `the JSON is nested over ${MAX_DEPTH} deep`);
    } else if (token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET) this.depth--;
    else if (token === TokenType.STRING && this.depth === 1) this.member = info.value as string;
    this.parser.write(info);
  }

  private readValue({ key, value, stack }: ParsedElementInfo): void {
    const { draft } = this;
    if (stack.length > 1) {
      if (!isObject(value))
        throw draft.error("BAD_VALUE", `${this.member}[${key}] must be an object, but is ${preview(value)}`);
      if (this.member === "nodes") this.readNode(value, key as number);
      else this.readEdge(value, key as number);
    } else if (key === "directed") {
      if (typeof value !== "boolean")
        throw draft.error("BAD_VALUE", `"directed" must be true or false, but is ${preview(value)}`);
      draft.directed = value;
    } else if (isObject(value)) {
      if (key !== "options") draft.builder.setProperties(value);
      else if (value.type === "undirected") draft.directed = false;
    }
  }

  private readNode(node: Properties, index: number): void {
    this.isGraphology ??=
      !("id" in node) && "key" in node && Object.keys(node).every((field) => field === "key" || field === "attributes");
    if (this.isGraphology) return this.draft.declareVertex(this.idOf(node.key, index, "key"), this.attributesOf(node));
    // In D3's older files nodes have no id, and links give their positions.
    const { id = index, ...properties } = node;
    this.draft.declareVertex(this.idOf(id, index, "id"), properties);
  }

  private readEdge(edge: Properties, index: number): void {
    const { source, target, ...properties } = edge;
    const [from, to] = [this.idOf(source, index, "source"), this.idOf(target, index, "target")];
    const isGraphology =
      this.isGraphology ??
      (isObject(edge.attributes) && Object.keys(edge).every((field) => GRAPHOLOGY_EDGE_FIELDS.includes(field)));
    if (!isGraphology) return this.draft.declareEdge(from, to, properties, {});
    // graphology makes up a key of this form for an edge that was given none.
    const id = isId(edge.key) && !String(edge.key).startsWith("geid_") ? edge.key : undefined;
    this.draft.declareEdge(from, to, this.attributesOf(edge), {
      id,
      directed: edge.undirected === true ? false : undefined,
    });
  }

  private attributesOf({ attributes = {} }: Properties): Properties {
    if (isObject(attributes)) return attributes;
    throw this.draft.error("BAD_VALUE", `"attributes" must be an object, but is ${preview(attributes)}`);
  }

  private idOf(value: unknown, index: number, field: string): Id {
    // graphology turns every id into a string.
    if (typeof value === "string" && this.isGraphology) return idFromText(value);
    if (isId(value)) return value;
    // An array is one of networkx's tuples.
    if (typeof value === "bigint" || Array.isArray(value)) return jsonText(value);
    // D3's simulation replaces the ends of a link with the nodes themselves.
    if (isObject(value) && isId(value.id)) return value.id;
    throw this.draft.error(
      "BAD_VALUE",
      `${this.member}[${index}].${field} must be a string or a number, but is ${preview(value)}`,
    );
  }
}

export async function readJson(text: Text, draft: Draft): Promise<void> {
  const reader = new NodeLinkReader(draft);
  for await (const piece of text) reader.write(piece);
  reader.end();
}
