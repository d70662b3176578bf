import type { ParquetParsers } from "hyparquet";

/* The binary form of a VARIANT. hyparquet decodes it too, but rounds its decimals. */

/** The library's hooks that this package sets. */
export type Parsers = Pick<
  ParquetParsers,
  Extract<keyof ParquetParsers, `${"json" | "date" | "timestamp"}From${string}`>
>;

/** A double keeps this many decimal digits. */
export const DOUBLE_DIGITS = 15;

/** Bytes are a signed integer with the most significant first. */
export function decimalText(stored: number | bigint | Uint8Array, scale: number): string {
  const integer =
    stored instanceof Uint8Array
      ? BigInt.asIntN(stored.length * 8, BigInt(`0x0${Buffer.from(stored).toString("hex")}`))
      : stored;
  const digits = `${integer < 0 ? -integer : integer}`.padStart(scale + 1, "0");
  return (integer < 0 ? "-" : "") + (scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`);
}

/** A time of day as text such as `09:30:01.25`. `ticks` are seconds with so many decimal `digits`. */
export function timeText(ticks: number | bigint, digits: number): string {
  const [seconds, fraction] = decimalText(ticks, digits).split(".");
  const clock = [Number(seconds) / 3600, (Number(seconds) / 60) % 60, Number(seconds) % 60];
  return clock.map((part) => `${Math.floor(part)}`.padStart(2, "0")).join(":") + `.${fraction}`.replace(/\.?0*$/, "");
}

/** A decimal in a variant has no stated precision, so its own digits decide whether it is a number or text. */
export function variantDecimal(text: string): number | string {
  return text.replace(/^[-0.]+|\./g, "").length <= DOUBLE_DIGITS ? Number(text) : text;
}

/** The value that `bytes` start with. `metadata` lists the names of its fields, at any depth. */
export function decodeVariant(bytes: Uint8Array, metadata: Uint8Array, parsers: Parsers): unknown {
  const [data, names] = [bytes, metadata].map((view) => Buffer.from(view.buffer, view.byteOffset, view.length));

  function nameOf(id: number): string {
    const width = (names[0] >> 6) + 1;
    const number = (n: number): number => names.readUIntLE(1 + n * width, width);
    const start = 1 + (number(0) + 2) * width;
    return names.toString("utf8", start + number(id + 1), start + number(id + 2));
  }

  function valueAt(start: number): unknown {
    const [kind, header, at] = [data.readUInt8(start) & 3, data[start] >> 2, start + 1];
    if (kind === 0) return primitive(header, data, at, parsers);
    if (kind === 1) return data.toString("utf8", at, at + header);
    // An object or an array: a count, an object's field ids, one more offset than the count, and the values.
    const isObject = kind === 2;
    const countWidth = header & (isObject ? 16 : 4) ? 4 : 1;
    const idWidth = isObject ? ((header >> 2) & 3) + 1 : 0;
    const offsetWidth = (header & 3) + 1;
    const length = data.readUIntLE(at, countWidth);
    const ids = at + countWidth;
    const offsets = ids + length * idWidth;
    const first = offsets + (length + 1) * offsetWidth;
    const values = Array.from({ length }, (_, n) =>
      valueAt(first + data.readUIntLE(offsets + n * offsetWidth, offsetWidth)),
    );
    if (!isObject) return values;
    return Object.fromEntries(values.map((value, n) => [nameOf(data.readUIntLE(ids + n * idWidth, idWidth)), value]));
  }

  if ((names[0] & 15) !== 1) throw new Error(`it has a VARIANT of version ${names[0] & 15}, and only 1 is known`);
  return valueAt(0);
}

function primitive(type: number, data: Buffer, at: number, parsers: Parsers): unknown {
  if (type <= 2) return [null, true, false][type];
  if (type <= 5) return data.readIntLE(at, 1 << (type - 3));
  if (type === 6) return data.readBigInt64LE(at);
  if (type === 7) return data.readDoubleLE(at);
  if (type <= 10) {
    const integer = Buffer.from(data.subarray(at + 1, at + 1 + (4 << (type - 8)))).reverse();
    return variantDecimal(decimalText(integer, data[at]));
  }
  if (type === 11) return parsers.dateFromDays(data.readInt32LE(at));
  if (type <= 13) return parsers.timestampFromMicroseconds(data.readBigInt64LE(at));
  if (type === 14) return data.readFloatLE(at);
  if (type === 15) return new Uint8Array(data.subarray(at + 4, at + 4 + data.readUInt32LE(at)));
  if (type === 16) return data.toString("utf8", at + 4, at + 4 + data.readUInt32LE(at));
  if (type === 17) return timeText(data.readBigInt64LE(at), 6);
  if (type <= 19) return parsers.timestampFromNanoseconds(data.readBigInt64LE(at));
  if (type === 20) return data.toString("hex", at, at + 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  throw new Error(`it has a VARIANT with a value of the unknown type ${type}`);
}
