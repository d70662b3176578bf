import { decodeHTML, decodeHTMLAttribute } from "entities/decode";
import { Tokenizer, type TokenizerCallbacks } from "htmlparser2";

/** The attributes of a start tag, by lower-case name. */
export type Attributes = Map<string, string>;

const WANTED = new Set(["a", "base", "link", "meta", "title"]);
/** Most tags can be passed over by their first letter, with no string made for their name. */
const INITIALS = new Set([...WANTED, "svg"].map((tag) => tag.charCodeAt(0)));
const LOWER_CASE = 0x20;

/**
 * Finds the few start tags that say where a page leads and what it is about, and the text of its title. It keeps no
 * stack of open elements, which makes it faster than a parser, and linear however deep the nesting.
 */
export class TagScanner implements TokenizerCallbacks {
  title: string | undefined = undefined;
  private inTitle = false;
  /** A `<title>` in here is a drawing's tooltip. */
  private openDrawings = 0;
  private tag = "";
  private attributes: Attributes | undefined = undefined;
  private name = "";
  private value = "";

  constructor(
    private readonly html: string,
    private readonly onTag: (tag: string, attributes: Attributes) => void,
  ) {}

  scan(): this {
    // Left to decode entities, the tokenizer could not skip over text and values.
    const tokenizer = new Tokenizer({ decodeEntities: false }, this);
    tokenizer.write(this.html);
    tokenizer.end();
    return this;
  }

  onopentagname(start: number, end: number): void {
    this.tag = INITIALS.has(this.html.charCodeAt(start) | LOWER_CASE) ? this.nameAt(start, end) : "";
    this.attributes = WANTED.has(this.tag) ? new Map() : undefined;
  }

  onattribname(start: number, end: number): void {
    if (this.attributes) this.name = this.nameAt(start, end);
  }

  onattribdata(start: number, end: number): void {
    if (this.attributes) this.value += this.html.slice(start, end);
  }

  onattribend(): void {
    if (this.attributes?.has(this.name) === false) this.attributes.set(this.name, decodeHTMLAttribute(this.value));
    this.value = "";
  }

  onopentagend(): void {
    if (this.tag === "svg") this.openDrawings++;
    this.inTitle = this.tag === "title" && this.title === undefined && this.openDrawings === 0;
    if (this.inTitle) this.title = "";
    if (this.attributes) this.onTag(this.tag, this.attributes);
  }

  onselfclosingtag(): void {
    if (this.attributes) this.onTag(this.tag, this.attributes);
  }

  onclosetag(start: number, end: number): void {
    this.inTitle = false;
    if (this.openDrawings > 0 && end - start === 3 && this.nameAt(start, end) === "svg") this.openDrawings--;
  }

  ontext(start: number, end: number): void {
    if (this.inTitle) this.title += decodeHTML(this.html.slice(start, end));
  }

  isInForeignContext(): boolean {
    return this.openDrawings > 0;
  }

  onattribentity(): void {}
  ontextentity(): void {}
  oncdata(): void {}
  oncomment(): void {}
  ondeclaration(): void {}
  onprocessinginstruction(): void {}
  onend(): void {}

  private nameAt(start: number, end: number): string {
    return this.html.slice(start, end).toLowerCase();
  }
}
