/**
 * What the build puts in place of "msgpackr". That package brings in msgpackr-extract, whose install script would stop
 * pnpm and npm 12 for approval. So its JavaScript is bundled, and this package depends on the addon's binaries alone.
 */
import { setExtractor } from "../../node_modules/msgpackr/unpack.js";
import { ownFile, requireDependency } from "../support/own-file.js";

export * from "../../node_modules/msgpackr/index.js";

try {
  setExtractor(requireDependency("node-gyp-build-optional-packages")(ownFile("msgpackr-extract")).extractStrings);
} catch {
  // Without the addon, strings take up to four times as long to decode.
}
