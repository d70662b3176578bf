import { splitLines } from "./lines.js";
import { advance, type TextBlock, type TextInput, type TextPosition } from "./text-input.js";

/** Text that has been read but not yet used, for a parser whose records may span blocks. */
export class TextBuffer {
  /** Whole lines. */
  text = "";
  /** Where the blocks that make up `text` start in it and in the file. */
  private marks: { readonly index: number; readonly position: TextPosition }[] = [];
  /** What keeps `text` from growing. */
  private obstacle: TextBlock | "end" | undefined;

  constructor(readonly input: TextInput) {}

  /** Whether the end of the file or an oversized line follows `text`. */
  get exhausted(): boolean {
    return this.obstacle !== undefined;
  }

  /** Reads until `text` has `length` characters or is exhausted. `line` is the number of its first line. */
  async fill(length: number, line: number): Promise<void> {
    let uncounted = this.text;
    while (this.text.length < length && !this.exhausted) {
      line += splitLines(uncounted).length;
      const block = await this.input.read(line);
      if (!block || block.oversized) {
        this.obstacle = block ?? "end";
      } else {
        this.marks.push({ index: this.text.length, position: block.start });
        this.text += uncounted = block.text;
      }
    }
  }

  /** Drops `length` characters, and returns a function that finds the position in the file of an index among them. */
  consume(length: number): (index: number) => TextPosition {
    const { marks, text } = this;
    const positionAt = (index: number): TextPosition => {
      const mark = marks.findLast((mark) => mark.index <= index)!;
      return advance(mark.position, Math.min(index, text.length) - mark.index);
    };
    this.text = text.slice(length);
    const later = marks.filter(({ index }) => index > length).map((mark) => ({ ...mark, index: mark.index - length }));
    this.marks = this.text === "" ? [] : [{ index: 0, position: positionAt(length) }, ...later];
    return positionAt;
  }

  /** Steps over the oversized line that follows `text`, if there is one. */
  takeOversized(): TextBlock | undefined {
    const { obstacle } = this;
    if (obstacle === "end") return undefined;
    this.obstacle = undefined;
    return obstacle;
  }
}
