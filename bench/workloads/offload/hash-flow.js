import { availableParallelism } from "node:os";
import { flow, node } from "millrace";
import hash from "./hash.js";

export default flow("hashes")
  .mapJoin((buffers) => buffers, node("hash", hash, { offload: true }), { concurrency: 4 * availableParallelism() })
  .step("length", (hashes) => hashes.join("").length);
