import { HIDDEN, withoutPasswords } from "./text.js";

/** How the name of a secret ends. */
const KEY = "(?:pass(?:word|wd|phrase)?|pwd|secret|token|(?:api|access|private|secret)[_-]?key|authorization|cookie)";
const PAIR = new RegExp(String.raw`^([\w.-]*${KEY}=).+`, "is");
/** A member of an object or a `Map`, as JSON or `util.inspect` writes it. Its end may have been cut off. */
const NAMED = String.raw`${KEY}\\?["']?\s*(?::|=>)\s*`;
const TEXT_MEMBER = new RegExp(String.raw`(${NAMED}(["'\x60]))(?:(?!\2)[^\\]|\\.)+`, "gi");
const NUMBER_MEMBER = new RegExp(String.raw`(${NAMED})-?\d[\w.+-]*`, "gi");
/** In a URL, shorter names are common too. `;` starts a parameter of a path, such as `;jsessionid=`. */
const URL_KEY = String.raw`[\w.%[-]{0,64}(?:${KEY}|signature|credential|sess(?:ion)?_?id)(?:\]|%5D)?|key|sig|auth|sid|jwt`;
const PARAMETER = new RegExp(String.raw`([?&#;](?:${URL_KEY})=)[^\s&#"'\x60\\]+`, "gi");
const HEADER = /(authorization\\?["']?\s*(?::|=>|,)\s*\\?["'`]?(?:bearer|basic|token) +)[^\s"'`\\]+/gi;

/** Hides what is a secret in any text: a URL's password, its parameters such as `token`, and an Authorization header. */
export function withoutCredentials(text: string): string {
  return withoutPasswords(text).replace(PARAMETER, `$1${HIDDEN}`).replace(HEADER, `$1${HIDDEN}`);
}

/** For text that shows data: also hides values whose key ends in a word such as `password` or `token`. */
export function withoutSecrets(text: string): string {
  return withoutCredentials(text)
    .replace(PAIR, `$1${HIDDEN}`)
    .replace(TEXT_MEMBER, `$1${HIDDEN}`)
    .replace(NUMBER_MEMBER, `$1"${HIDDEN}"`);
}
