import type { BlockList } from "node:net";

const PRIVATE_V4 = [
  "0.0.0.0/8",
  "10.0.0.0/8",
  "100.64.0.0/10",
  "127.0.0.0/8",
  "169.254.0.0/16",
  "172.16.0.0/12",
  "192.0.0.0/24",
  "192.168.0.0/16",
  "198.18.0.0/15",
  "224.0.0.0/3",
];
const PRIVATE_V6 = ["::/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fc00::/7", "fe80::/9", "ff00::/8"];
/** A gateway forwards these to the IPv4 address in their last 32 bits. `BlockList` knows `::ffff:` by itself. */
const NAT64 = "64:ff9b::";

let privateRanges: BlockList | undefined;

function listPrivateRanges(): BlockList {
  const list = new (process.getBuiltinModule("node:net").BlockList)();
  for (const [network, bits] of [...PRIVATE_V4, ...PRIVATE_V6].map((range) => range.split("/"))) {
    if (network.includes(":")) {
      list.addSubnet(network, Number(bits), "ipv6");
    } else {
      list.addSubnet(network, Number(bits), "ipv4");
      list.addSubnet(NAT64 + network, 96 + Number(bits), "ipv6");
    }
  }
  return list;
}

/** Whether an IP address is loopback, link-local, on a private network, or otherwise not on the public internet. */
export function isPrivateAddress(address: string): boolean {
  return (privateRanges ??= listPrivateRanges()).check(address, address.includes(":") ? "ipv6" : "ipv4");
}

/** The address that a URL's `hostname` spells, if it is one. The URL parser has turned `0x7f.1` into `127.0.0.1`. */
export function literalAddress(hostname: string): string | undefined {
  if (hostname.startsWith("[")) return hostname.slice(1, -1);
  return /^\d+\.\d+\.\d+\.\d+$/.test(hostname) ? hostname : undefined;
}

export function isLocalhost(hostname: string): boolean {
  return /(?:^|\.)localhost\.?$/.test(hostname);
}

export function isLoopback(hostname: string): boolean {
  return isLocalhost(hostname) || /^(?:127\.|::1$)/.test(literalAddress(hostname) ?? "");
}

/** Whether a host is private by its spelling alone. */
export function isPlainlyPrivate(hostname: string): boolean {
  const address = literalAddress(hostname);
  return isLoopback(hostname) || (address !== undefined && isPrivateAddress(address));
}
