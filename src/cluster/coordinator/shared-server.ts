import { clearTimeout, setTimeout } from "node:timers";
import type { Address } from "../address.js";
import { Server } from "../server.js";

/** How long connections wait for another run. They do not keep the process alive meanwhile. */
const LINGER_MS = 1000;

const byAddress = new Map<string, SharedServer>();

/** The connections that all of a process's runs on one server share, side by side or one after another. */
export class SharedServer {
  private readonly opening: Promise<Server>;
  private server: Server | undefined;
  private runs = 0;
  private linger: NodeJS.Timeout | undefined;

  private constructor(
    private readonly key: string,
    address: Address,
  ) {
    this.opening = Server.open(address);
    this.opening.then(
      (server) => {
        this.server = server;
        // To reconnect would hold the process.
        for (const client of server.clients) client.on("close", () => this.runs === 0 && this.retire());
      },
      () => this.retire(),
    );
  }

  static at(address: Address): SharedServer {
    const key = JSON.stringify(address.clientOptions());
    if (!byAddress.has(key)) byAddress.set(key, new SharedServer(key, address));
    return byAddress.get(key)!;
  }

  /** If this resolves, `release` must follow. */
  acquire(): Promise<Server> {
    this.runs++;
    clearTimeout(this.linger);
    for (const { stream } of this.server?.clients ?? []) stream.ref();
    return this.opening;
  }

  /** Unless the server `isSound`, the next run connects and examines it afresh. */
  release(isSound: boolean): void {
    this.runs--;
    if (!isSound || !this.server!.isOnline || byAddress.get(this.key) !== this) return this.retire();
    if (this.runs > 0) return;
    for (const { stream } of this.server!.clients) stream.unref();
    this.linger = setTimeout(() => this.retire(), LINGER_MS).unref();
  }

  private retire(): void {
    if (byAddress.get(this.key) === this) byAddress.delete(this.key);
    clearTimeout(this.linger);
    if (this.runs > 0) return;
    this.server?.close();
    this.server = undefined;
  }
}
