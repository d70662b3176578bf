/** The values that random flows pass on. Every step digests its whole input, so any difference reaches the result. */

/** A value with several of the codec's types. */
export function valueOf(n) {
  return { n, trail: [n % 10], bytes: Buffer.from([n % 256]), extra: new Map([["at", new Date(n)]]) };
}

/** A hash of everything in the value, apart from the order of a Map's entries. */
export function digest(value) {
  if (typeof value !== "object" || value === null) return hash(`${typeof value} ${value}`);
  if (value instanceof Date) return hash(`date ${value.getTime()}`);
  if (Buffer.isBuffer(value)) return hash(`bytes ${value.toString("hex")}`);
  if (value instanceof Map) return hash(`map ${[...value].map(digest).sort()}`);
  if (Array.isArray(value)) return hash(`array ${Array.from(value, digest)}`);
  const keys = Object.keys(value).sort();
  return hash(`object ${keys.map((key) => `${key}=${digest(value[key])}`)}`);
}

function hash(text) {
  let state = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) state = Math.imul(state ^ text.charCodeAt(at), 0x01000193);
  return (state >>> 0) % 1_000_003;
}

/** Changes the value in place, at every depth. */
export function scribble(value) {
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Date) value.setTime(value.getTime() + 1);
  else if (Buffer.isBuffer(value)) value[0]++;
  else if (value instanceof Map) value.forEach(scribble);
  else if (Array.isArray(value)) value.push(value.map(scribble).length);
  else value.scribbled = Object.values(value).map(scribble).length;
  return value;
}

export function copy(value) {
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Date) return new Date(value);
  if (Buffer.isBuffer(value)) return Buffer.from(value);
  if (value instanceof Map) return new Map(copy([...value]));
  if (Array.isArray(value)) return value.map(copy);
  return Object.fromEntries(copy(Object.entries(value)));
}
