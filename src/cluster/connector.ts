import { connect, type Socket } from "node:net";
import { connect as connectSecurely, type ConnectionOptions } from "node:tls";
import type * as IORedis from "ioredis";

/**
 * Opens the client's sockets. Its own connector listens for one error only, and a TLS socket that is closed during
 * its handshake can have two, of which the second would end the process. It also leaves a timer behind.
 */
export function connectorFor({ AbstractConnector }: typeof IORedis): IORedis.RedisOptions["Connector"] {
  return class extends AbstractConnector {
    private socket: Socket | undefined;

    constructor(private readonly options: unknown) {
      super(0);
    }

    connect(): Promise<Socket> {
      const { host, port, tls } = this.options as { host: string; port: number; tls?: ConnectionOptions };
      this.socket = tls ? connectSecurely({ ...tls, host, port }) : connect({ host, port });
      return Promise.resolve(this.socket.on("error", () => {}));
    }

    override disconnect(): void {
      this.socket?.destroy();
    }
  };
}
