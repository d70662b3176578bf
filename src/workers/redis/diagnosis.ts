import { FlowError } from "../../errors/flow-error.js";
import type { Address } from "./address.js";

const ONE_PRIMARY = "Give the address of a single primary, or a name that follows it";
const ADVICE: readonly [RegExp, string][] = [
  [/^NOAUTH/, "Give its password in the URL, or in MILLRACE_CLUSTER_PASSWORD"],
  [/^WRONGPASS/, "Check the user and the password, in the URL or in MILLRACE_CLUSTER_PASSWORD"],
  [
    /NOPERM|ACL failure|can't (run|access)/,
    "Give the user these rights: ~millrace:* &millrace:* +@all -@dangerous +info",
  ],
  [/OOM command/, "Raise its maxmemory, or lower the flow's concurrency"],
  [/cluster mode/, ONE_PRIMARY],
  [/ECONNREFUSED|ENOTFOUND|EAI_AGAIN/, "Check the URL, and that the server is running"],
  [/self.signed|unable to (verify|get)/, "To trust a private authority, name its certificate in NODE_EXTRA_CA_CERTS"],
  [
    /ECONNRESET|ETIMEDOUT|EPIPE|closed|no answer|stopped answering|SSL|TLS/,
    "Check the URL: a server with TLS needs rediss://, others redis://",
  ],
];

/** Says why a server cannot be used, and what to do. */
export function unusable({ shown }: Address, why: string): FlowError {
  const advice = ADVICE.find(([pattern]) => pattern.test(why))?.[1];
  const message = `Cannot use Redis at ${shown}: ${why.replace(/\.$/, "")}${advice ? `. ${advice}` : ""}`;
  return new FlowError("CLUSTER_FAILED", message);
}

/** What a server's answer to INFO shows to be wrong with it, if anything. */
export function objectionTo(info: string): string | undefined {
  const version = fieldOf(info, "redis_version") ?? "";
  const policy = fieldOf(info, "maxmemory_policy") ?? "noeviction";
  if (fieldOf(info, "sentinel_masters")) return `it is a Sentinel. ${ONE_PRIMARY}`;
  if (fieldOf(info, "cluster_enabled") === "1") return "it runs in cluster mode";
  if (fieldOf(info, "role") === "slave") return `it is a replica. ${ONE_PRIMARY}`;
  if (/^([0-5]|6\.[01])\./.test(version)) return `it has version ${version}. Upgrade it to 6.2 or later`;
  if (policy === "noeviction" || fieldOf(info, "maxmemory") === "0") return undefined;
  return `it may evict work when it is full. Set its maxmemory-policy to noeviction, not ${policy}`;
}

export function fieldOf(info: string, name: string): string | undefined {
  return new RegExp(`^${name}:(\\S+)`, "m").exec(info)?.[1];
}
