import { FlowError } from "../index.js";
import { systemCode } from "../text/file-error.js";

/** Awaits the import of a package that is not installed with this one. */
export async function optionalPeer<Module>(user: string, name: string, loading: Promise<Module>): Promise<Module> {
  try {
    return await loading;
  } catch (cause) {
    if (systemCode(cause) !== "ERR_MODULE_NOT_FOUND") throw cause;
    throw new FlowError("INVALID_OPTION", `${user} needs another package. Run: npm install ${name}`, { cause });
  }
}
