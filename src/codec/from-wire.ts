import { defineField } from "../support/fields.js";
import { binaryFrom, binaryOver } from "./binary.js";
import { addHoles } from "./copy.js";
import { errorPrototype } from "./error-classes.js";
import { blankError } from "./error-fields.js";
import { typeNamed } from "./types.js";
import { MARK, Tag, type Wire } from "./wire.js";

/** Where the parts of a tagged node start, after the mark and the tag. */
const PARTS = 2;

/** The value that a wire tree stands for. The tree is used up. */
export function fromWire(wire: Wire, attached: readonly unknown[]): unknown {
  return Array.isArray(wire) && wire[0] === MARK ? new WireReader(attached).node(wire[1]) : wire;
}

class WireReader {
  /** In the order the writer met them, which is how references count. */
  private readonly objects: unknown[] = [];

  constructor(private readonly attached: readonly unknown[]) {}

  node(wire: Wire): unknown {
    if (typeof wire !== "object" || wire === null) return wire;
    if (!Array.isArray(wire)) {
      const record = this.begin(wire as Record<string, unknown>);
      for (const key of Object.keys(record)) if (typeof record[key] === "object") record[key] = this.node(record[key]);
      return record;
    }
    if (wire[0] === MARK) return this.tagged(wire);
    this.begin(wire);
    for (let index = 0; index < wire.length; index++) wire[index] = this.node(wire[index]);
    return wire;
  }

  private begin<T>(object: T): T {
    this.objects.push(object);
    return object;
  }

  private tagged(wire: readonly unknown[]): unknown {
    const [, tag, first, second] = wire;
    switch (tag) {
      case Tag.reference:
        return this.objects[first as number];
      case Tag.negativeZero:
        return -0;
      case Tag.bigint:
        return BigInt(first as string);
      case Tag.symbol:
        return Symbol.for(first as string);
      case Tag.utf16:
        return Buffer.from(first as Uint8Array).toString("utf16le");
      case Tag.record:
        return this.pairs({}, wire, PARTS);
      case Tag.nullPrototypeRecord:
        return this.pairs(Object.create(null) as object, wire, PARTS);
      case Tag.sparseArray:
        return this.pairs(addHoles([], first as number), wire, PARTS + 1);
      case Tag.date:
        return this.begin(new Date(first as number));
      case Tag.regExp: {
        const pattern = new RegExp(this.node(first) as string, second as string);
        pattern.lastIndex = wire[PARTS + 2] as number;
        return this.begin(pattern);
      }
      case Tag.map: {
        const map = this.begin(new Map());
        for (let at = PARTS; at < wire.length; at += 2) map.set(this.node(wire[at]), this.node(wire[at + 1]));
        return map;
      }
      case Tag.set: {
        const set = this.begin(new Set());
        for (let at = PARTS; at < wire.length; at++) set.add(this.node(wire[at]));
        return set;
      }
      case Tag.binary:
        return this.pairs(binaryFrom(first as number, second as Uint8Array), wire, PARTS + 2);
      case Tag.sharedBinary: {
        const shared = new Uint8Array(new SharedArrayBuffer((second as Uint8Array).length));
        shared.set(second as Uint8Array);
        return this.pairs(binaryOver(first as number, shared), wire, PARTS + 2);
      }
      case Tag.attachedBinary:
        return this.pairs(binaryOver(first as number, this.attached[second as number] as Uint8Array), wire, PARTS + 2);
      case Tag.attached:
        return this.begin(this.attached[first as number]);
      case Tag.error:
        return this.error(wire);
      case Tag.registered:
        return this.registered(first as string, second);
      default:
        throw unreadable(`they hold a kind of value (${String(tag)}) that only a later release of Millrace knows`);
    }
  }

  private pairs(target: object, wire: readonly unknown[], start: number): object {
    this.begin(target);
    for (let at = start; at < wire.length; at += 2) {
      const key = this.node(wire[at]) as string;
      const value = this.node(wire[at + 1]);
      if (key in target) defineField(target, key, value);
      else (target as Record<string, unknown>)[key] = value;
    }
    return target;
  }

  private error(wire: readonly unknown[]): Error {
    const error = this.begin(blankError(errorPrototype(wire[PARTS] as string[])));
    for (let at = PARTS + 1; at < wire.length; at += 3) {
      defineField(error, this.node(wire[at]) as string, this.node(wire[at + 1]), wire[at + 2] as boolean);
    }
    return error;
  }

  private registered(name: string, data: Wire): unknown {
    const type = typeNamed(name);
    if (!type) throw unreadable(`they hold a ${name}, and the module that defines that type has not been imported`);
    const number = this.objects.push(undefined) - 1;
    return (this.objects[number] = type.fromData(this.node(data)));
  }
}

function unreadable(reason: string): Error {
  return Object.assign(new Error(`These bytes cannot be decoded: ${reason}.`), { code: "NOT_DECODABLE" });
}
