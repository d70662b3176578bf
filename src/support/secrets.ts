import { HIDDEN, withoutPasswords } from "./text.js";

const KEY = "(?:pass(?:word|wd|phrase)?|pwd|secret|token|api[_-]?key)";
const PAIR = new RegExp(String.raw`^([\w.-]*${KEY}=).+`, "is");
/** A member of an object, as JSON or `util.inspect` writes it. Its end may have been cut off. */
const MEMBER = new RegExp(String.raw`(${KEY}["']?\s*:\s*(["'\x60]))(?:(?!\2)[^\\]|\\.)+`, "gi");

/** Hides the passwords of URLs, and values whose key ends in a word such as `password` or `token`. */
export function withoutSecrets(text: string): string {
  return withoutPasswords(text).replace(PAIR, `$1${HIDDEN}`).replace(MEMBER, `$1${HIDDEN}`);
}
