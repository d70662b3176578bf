const MAX_LABEL = 40;
/** What XML cannot hold, what breaks a line, and the marks that reorder one. */
const UNFIT = /[\p{Cc}\p{Cs}\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]/gu;
const WIDE =
  /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60\u{1f000}-\u{3ffff}]|\p{Emoji_Presentation}/gu;
/** The advance of a character in a monospaced font, as a part of its size. */
const ADVANCE = 0.61;

/** A user's name as one line of bounded length, which every format can hold once it has escaped it. */
export function labelOf(name: string, limit = MAX_LABEL): string {
  const characters = [...name.replace(UNFIT, "\ufffd")];
  return characters.length > limit ? `${characters.slice(0, limit - 1).join("")}…` : characters.join("");
}

/** Labels are monospaced so that their width is known without a font, and a picture is the same on every machine. */
export function widthOf(label: string, fontSize: number): number {
  return Math.ceil(([...label].length + (label.match(WIDE)?.length ?? 0)) * fontSize * ADVANCE);
}
