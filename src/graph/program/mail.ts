import { sharedFloats, sharedInts } from "../shared-memory.js";

/** The built-in ways to fold many numbers into one. They run on typed arrays, several times as fast as a function. */
export type Reducer = "sum" | "min" | "max";

/** The messages of one round, by recipient: combined `numbers` under a {@link Reducer}, otherwise `lists`. */
export interface Mail {
  readonly numbers: Float64Array;
  readonly lists: Map<number, unknown[]>;
  /** Who was sent a number, with repeats. Once `sent` passes its length it is given up, and a scan costs no more. */
  readonly recipients: Int32Array;
  sent: number;
}

/** What stands in `numbers` where there is no message. Adding to -0 changes no sum, so a sum needs no test. */
const blankOf = (reducer: Reducer | undefined): number => (reducer === "sum" ? -0 : NaN);

export function emptyMail(vertexCount: number, reducer: Reducer | undefined): Mail {
  const size = reducer ? vertexCount : 0;
  const numbers = sharedFloats(size).fill(blankOf(reducer));
  return { numbers, lists: new Map(), recipients: sharedInts(size >> 4), sent: 0 };
}

export function holdsNumber(number: number, reducer: Reducer): boolean {
  return reducer === "sum" ? !Object.is(number, -0) : !Number.isNaN(number);
}

/** Whether `recipients` names everyone who was sent a number. */
export function isSparse(mail: Mail): boolean {
  return mail.sent <= mail.recipients.length;
}

/** Sends one number to `targets[start]` and on, up to but not including `targets[end]`. */
export function postNumber(
  mail: Mail,
  reducer: Reducer,
  targets: Int32Array,
  start: number,
  end: number,
  message: number,
): void {
  const { numbers, recipients, sent } = mail;
  if (reducer === "sum") {
    const term = message + 0; // never -0
    for (let at = start; at < end; at++) numbers[targets[at]] += term;
  } else if (reducer === "min") {
    for (let at = start; at < end; at++) if (!(numbers[targets[at]] <= message)) numbers[targets[at]] = message;
  } else {
    for (let at = start; at < end; at++) if (!(numbers[targets[at]] >= message)) numbers[targets[at]] = message;
  }
  mail.sent = sent + end - start;
  if (isSparse(mail)) for (let at = start; at < end; at++) recipients[sent + at - start] = targets[at];
}

export function postListed<M>(mail: Mail, target: number, message: M, combine?: (a: M, b: M) => M): void {
  const list = mail.lists.get(target) as M[] | undefined;
  if (!list) mail.lists.set(target, [message]);
  else if (combine) list[0] = combine(list[0], message);
  else list.push(message);
}

/** Moves the numbers of `part` to `mail`. */
export function moveNumbers(mail: Mail, part: Mail, reducer: Reducer): void {
  const { numbers, recipients } = part;
  const blank = blankOf(reducer);
  if (isSparse(part)) {
    for (let at = 0; at < part.sent; at++) {
      const number = numbers[recipients[at]];
      if (holdsNumber(number, reducer)) postNumber(mail, reducer, recipients, at, at + 1, number);
      numbers[recipients[at]] = blank;
    }
    return;
  }
  const into = mail.numbers;
  for (let vertex = 0; vertex < numbers.length; vertex++) {
    const number = numbers[vertex];
    if (reducer === "sum") into[vertex] += number;
    else if (Number.isNaN(into[vertex]) || (reducer === "min" ? number < into[vertex] : number > into[vertex])) {
      into[vertex] = number;
    }
  }
  numbers.fill(blank);
  mail.sent += part.sent;
}

export function clearMail(mail: Mail, reducer: Reducer | undefined): void {
  const blank = blankOf(reducer);
  if (!isSparse(mail)) mail.numbers.fill(blank);
  else for (let at = 0; at < mail.sent; at++) mail.numbers[mail.recipients[at]] = blank;
  if (mail.lists.size > 0) mail.lists.clear();
  mail.sent = 0;
}
