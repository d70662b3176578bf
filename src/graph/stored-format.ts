import { createHash } from "node:crypto";
import { decode, encode } from "../codec/codec.js";
import { GraphError } from "./errors.js";
import type { AnyGraph } from "./graph.js";

/*
 * A serialized processor is the four bytes "MRPR", one byte of version, the SHA-256 of the rest, and a `StoredProcessor` in
 * the codec's stored form. The states of the built-ins are part of it: to change one, raise the version and convert.
 */
const MAGIC = Buffer.from("MRPR");
const VERSION = 1;
const DIGEST_AT = MAGIC.length + 1;
const BODY_AT = DIGEST_AT + 32;

/** Its names are part of the format. */
interface StoredProcessor {
  readonly name: string;
  readonly configuration: AnyGraph;
  readonly session: { readonly graph: AnyGraph; readonly state: object } | undefined;
}

const digestOf = (body: Uint8Array): Buffer => createHash("sha256").update(body).digest();

export function writeProcessor(stored: StoredProcessor): Uint8Array {
  const body = encode(stored, stored.name);
  return Buffer.concat([MAGIC, Uint8Array.of(VERSION), digestOf(body), body]);
}

export function readProcessor(bytes: Uint8Array): StoredProcessor {
  if (!(bytes instanceof Uint8Array) || bytes.length < DIGEST_AT || !MAGIC.equals(bytes.subarray(0, MAGIC.length))) {
    throw new GraphError("INVALID_BYTES", "This is not a serialized processor: pass the bytes that serialize() gave");
  }
  if (bytes[MAGIC.length] !== VERSION) {
    const problem = `This processor was stored in format ${bytes[MAGIC.length]}, and this release reads ${VERSION}`;
    throw new GraphError("INVALID_BYTES", `${problem}: upgrade Millrace`);
  }
  const body = bytes.subarray(BODY_AT);
  if (!digestOf(body).equals(bytes.subarray(DIGEST_AT, BODY_AT))) {
    throw new GraphError("INVALID_BYTES", "This serialized processor is cut short or damaged");
  }
  return decode(body) as StoredProcessor;
}
