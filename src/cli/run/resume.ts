import { basename } from "node:path";
import { withoutSecrets } from "../../support/secrets.js";
import { shortPath } from "../../support/source-location.js";
import { HIDDEN, printable } from "../../support/text.js";

/** Options that take a value, which may itself look like an option. */
const WITH_VALUE = /^--(input|threads|journal|cache|cluster|lease|wait|trace|follow|log-format)$/;
/** These have had their effect. Given again, they would discard the run, repeat a retry or accept a later change. */
const USED_UP = /^--(fresh|again|retry-failed|accept-changes)$/;

/** The command that resumes this run, with any more flags, for a POSIX shell, and what must be done before it is used. */
export function resumeCommand(...flags: string[]): { command: string; notes: string[] } {
  const given = process.argv.slice(2);
  const words: string[] = [];
  const notes = new Set<string>();
  const keep = (word: string): void => {
    const hidden = withoutSecrets(word);
    if (hidden !== word) notes.add(`Put the secret back where ${HIDDEN} stands.`);
    words.push(hidden);
  };
  while (given.length > 0 && given[0] !== "--") {
    const word = given.shift()!;
    const option = WITH_VALUE.test(word) ? [word, given.shift()!] : [word];
    if (/^--cluster(=|$)/.test(word) && /@|password=/i.test(option.at(-1)!)) {
      notes.add("First set MILLRACE_CLUSTER to the cluster's URL, which is left out for its password.");
    } else if (!USED_UP.test(word)) option.forEach(keep);
  }
  [...flags, ...given].forEach(keep);
  return { command: [...launcher(), ...words].map(quote).join(" "), notes: [...notes] };
}

/** Starts Millrace the way that it was started, since it need not be on the PATH. */
function launcher(): string[] {
  const script = process.argv[1];
  if (basename(script) === "millrace") return /node_modules.\.bin/.test(script) ? ["npx", "millrace"] : ["millrace"];
  return ["node", ...process.execArgv, shortPath(script)];
}

function quote(word: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word)) return word;
  if (printable(word) === word) return `'${word.replaceAll("'", String.raw`'\''`)}'`;
  // Only `$'...'` can hold a control character without showing it raw.
  const escaped = Array.from(word, (character) => {
    if (printable(character) === character) return character.replace(/['\\]/, "\\$&");
    return Array.from(Buffer.from(character), (byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
  });
  return `$'${escaped.join("")}'`;
}
