import type * as Crypto from "node:crypto";

/** `node:crypto` takes milliseconds to load, and most runs never need it. */
export function crypto(): typeof Crypto {
  return process.getBuiltinModule("node:crypto");
}

/** 96 bits of SHA-256 as hex, which is safe in file names, URLs and headers. */
export function digest(text: string): string {
  return crypto().hash("sha256", text).slice(0, 24);
}
