import { createReadStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { crypto } from "../support/digest.js";

/** A hash of all that a file holds. Nothing else, such as when it was written, says whether it has changed. */
export async function fileDigest(path: string): Promise<string> {
  const hash = crypto().createHash("sha256");
  await pipeline(createReadStream(path, { highWaterMark: 1 << 20 }), hash);
  return hash.digest("base64url");
}
