import { lookup as systemLookup, type LookupAddress } from "node:dns";
import type { LookupFunction } from "node:net";
import { andThen, type Awaitable } from "../../support/thenable.js";
import { isLocalhost, isPlainlyPrivate, isPrivateAddress, literalAddress } from "../addresses.js";
import { WebError } from "../errors.js";
import type { WebOptions } from "../options.js";
import { parseHttpUrl } from "../url.js";

/** Where a request's URL may have come from: the program, a link on any page of this run, or a public host. */
export type Provenance = "program" | "link" | "public";

interface Resolution {
  readonly addresses: Promise<LookupAddress[]>;
  readonly expires: number;
}

const RESOLUTION_MS = 60_000;
const MAX_RESOLUTIONS = 10_000;
/** How many values of the run's input are searched for URLs. */
const MAX_INPUT_VALUES = 100_000;

/**
 * Keeps the public web from steering requests to private addresses. A link is only a string, so the guard cannot know
 * who wrote it, and goes by who could have: see {@link allowsPrivate}. Sockets get their addresses from here too, so a
 * name cannot change its meaning between the check and the connection.
 */
export class Guard {
  private readonly resolutions = new Map<string, Resolution>();
  /** Names that were let through as public, and so must never lead to a private address. */
  private readonly publicNames = new Set<string>();
  private readonly privateHosts = new Set<string>();
  private hasReadPublicPage = false;
  private hostsInInput: Set<string> | undefined;

  constructor(
    private readonly options: WebOptions,
    private readonly input: () => unknown,
  ) {}

  notePublicPage(): void {
    this.hasReadPublicPage = true;
  }

  /** Gives whether the host is public, or throws if it is private and must not be reached. */
  check(url: URL, provenance: Provenance, proxied: boolean): Awaitable<boolean> {
    const { hostname } = url;
    const isSpelledOut = literalAddress(hostname) !== undefined || isLocalhost(hostname);
    return andThen(isSpelledOut ? !isPlainlyPrivate(hostname) : this.isPublicName(hostname, proxied), (isPublic) => {
      if (isPublic) return true;
      if (!this.allowsPrivate(url, provenance)) throw refusal(url, hostname);
      this.privateHosts.add(url.host);
      return false;
    });
  }

  /** For sockets. */
  readonly lookup: LookupFunction = (hostname, { all }, callback) => {
    this.resolve(hostname).then(
      (found) => (all ? callback(null, found) : callback(null, found[0].address, found[0].family)),
      (error: Error) => callback(error, []),
    );
  };

  private async isPublicName(hostname: string, proxied: boolean): Promise<boolean> {
    // Behind a proxy, public names may not resolve here at all.
    const found = await this.resolve(hostname).catch((error: unknown) => {
      if (proxied && !(error instanceof WebError)) return [];
      throw error;
    });
    if (found.some(({ address }) => isPrivateAddress(address))) return false;
    if (!this.isListed(hostname)) this.publicNames.add(hostname);
    return true;
  }

  private allowsPrivate(url: URL, provenance: Provenance): boolean {
    if (this.isListed(url.hostname)) return true;
    if (this.options.allowPrivate === false || provenance === "public") return false;
    if (provenance === "program" || this.privateHosts.has(url.host)) return true;
    // Links of public pages leave out such hosts. This also stops one that was read from the markup in another way.
    if (!this.hasReadPublicPage && isPlainlyPrivate(url.hostname)) return true;
    return (this.hostsInInput ??= hostsIn([this.options.scope, this.input()])).has(url.host);
  }

  private isListed(hostname: string): boolean {
    const { allowPrivate = false } = this.options;
    return typeof allowPrivate === "boolean"
      ? allowPrivate
      : allowPrivate.some((name) => name.toLowerCase() === hostname);
  }

  private async resolve(hostname: string): Promise<LookupAddress[]> {
    const found = await this.remembered(hostname);
    const outside = found.filter(({ address }) => !isPrivateAddress(address));
    // A name with addresses of both kinds counts as public, and only its public ones are used.
    if (outside.length > 0) return this.isListed(hostname) ? found : outside;
    if (this.publicNames.has(hostname)) throw refusal(undefined, hostname);
    return found;
  }

  private remembered(hostname: string): Promise<LookupAddress[]> {
    const { resolutions } = this;
    const known = resolutions.get(hostname);
    if (known && known.expires > Date.now()) return known.addresses;
    if (resolutions.size >= MAX_RESOLUTIONS) resolutions.clear();
    const addresses = lookUp(this.options.lookup ?? systemLookup, hostname);
    resolutions.set(hostname, { addresses, expires: Date.now() + RESOLUTION_MS });
    addresses.catch(() => resolutions.delete(hostname));
    return addresses;
  }
}

function lookUp(lookup: LookupFunction, hostname: string): Promise<LookupAddress[]> {
  return new Promise((resolve, reject) => {
    lookup(hostname, { all: true }, (error, found, family = 4) => {
      if (error) return reject(error);
      if (found.length === 0)
        return reject(Object.assign(new Error(`${hostname} has no address`), { code: "ENOTFOUND" }));
      resolve(typeof found === "string" ? [{ address: found, family }] : found);
    });
  });
}

function refusal(url: URL | undefined, hostname: string): WebError {
  const remedy = `If you trust it, use webClient({ allowPrivate: [${JSON.stringify(hostname)}] })`;
  const problem = `${hostname} is at a private address, to which a public page may have pointed. ${remedy}`;
  return new WebError("PRIVATE_ADDRESS", url, problem);
}

/** The hosts of the URLs in a value, at any depth. */
function hostsIn(value: unknown): Set<string> {
  const hosts = new Set<string>();
  const values = new Set([value]);
  for (const each of values) {
    if (typeof each === "string" || each instanceof URL) {
      const url = /^https?:/i.test(String(each)) && parseHttpUrl(each);
      if (url) hosts.add(url.host);
    } else if (typeof each === "object" && each !== null && !ArrayBuffer.isView(each)) {
      for (const part of each instanceof Set || each instanceof Map ? each.values() : Object.values(each)) {
        if (values.size < MAX_INPUT_VALUES) values.add(part);
      }
    }
  }
  return hosts;
}
