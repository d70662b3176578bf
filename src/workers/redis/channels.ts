import type { Redis } from "ioredis";
import { decode, encode } from "../../codec/codec.js";

/** Published messages. Whoever is disconnected just then never hears one. */
export class Channels {
  private readonly prefix: string;
  private readonly listeners = new Map<string, Set<(message: never) => void>>();

  constructor(
    private readonly publisher: Redis,
    private readonly subscriber: Redis,
    database: number,
  ) {
    // Channels, unlike keys, are common to all databases.
    this.prefix = `millrace:${database}:`;
    subscriber.on("messageBuffer", (channel: Buffer, bytes: Buffer) => this.hear(String(channel), bytes));
  }

  /** Gives the number of connections that listen. */
  publish(channel: string, message: object): Promise<number> {
    return this.publisher.publish(this.prefix + channel, encode(message) as Buffer);
  }

  async subscribe<Message>(channel: string, listener: (message: Message) => void): Promise<void> {
    const name = this.prefix + channel;
    this.listeners.set(name, (this.listeners.get(name) ?? new Set()).add(listener));
    await this.subscriber.subscribe(name);
  }

  unsubscribe(channel: string, listener: (message: never) => void): void {
    const name = this.prefix + channel;
    const listeners = this.listeners.get(name);
    if (!listeners?.delete(listener) || listeners.size > 0) return;
    this.listeners.delete(name);
    this.subscriber.unsubscribe(name).catch(() => {});
  }

  /** Resolves once all that was published before the call has been heard. */
  async caughtUp(): Promise<void> {
    await this.subscriber.ping();
  }

  private hear(name: string, bytes: Buffer): void {
    let message;
    try {
      message = decode(bytes);
    } catch {
      return;
    }
    if (typeof message !== "object" || message === null) return;
    for (const listener of this.listeners.get(name) ?? []) listener(message as never);
  }
}
