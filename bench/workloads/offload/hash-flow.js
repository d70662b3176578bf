import { flow, node } from "millrace";
import hash from "./hash.js";

export default flow("hashes")
  .mapJoin((buffers) => buffers, node("hash", hash, { offload: true }))
  .step("length", (hashes) => hashes.join("").length);
