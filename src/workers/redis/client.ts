import { connect, type Socket } from "node:net";
import { connect as connectSecurely, type ConnectionOptions } from "node:tls";
import type * as IORedis from "ioredis";

const RECONNECT_MS = { step: 50, most: 1000 };
/** A connection with no traffic for this long is pinged, and given up after as long again. */
const QUIET_MS = 3000;

export type ClientOptions = Omit<IORedis.RedisOptions, "replyMapping">;

/** A client that connects when asked. After that it reconnects for ever, and commands wait for it. */
export function createClient(ioredis: typeof IORedis, options: ClientOptions): IORedis.Redis {
  const client = new ioredis.Redis({
    ...options,
    lazyConnect: true,
    maxRetriesPerRequest: null,
    maxLoadingRetryTime: RECONNECT_MS.most,
    disableClientInfo: true,
    // The client cannot follow these with a connector that is not its own.
    maintNotifications: "disabled",
    Connector: connectorFor(ioredis),
    retryStrategy: (attempt) => Math.min(attempt * RECONNECT_MS.step, RECONNECT_MS.most),
  });
  const duplicate = client.duplicate.bind(client);
  client.duplicate = (override) => {
    // BullMQ blocks on a copy, and runs no script there, but would spend a third of a short run on defining them all.
    const copy = Object.assign(duplicate(override), { defineCommand: () => {} });
    // It also stops listening before the copy's last error, which ioredis would print.
    return copy.on("error", () => {});
  };
  return client;
}

/** A machine that loses power closes no socket, and TCP takes a quarter of an hour to give up on it. */
export function reconnectWhenSilent(client: IORedis.Redis): void {
  client.on("connect", () => {
    const socket = client.stream;
    let isPinged = false;
    socket.setTimeout(QUIET_MS).on("timeout", () => {
      if (isPinged) return void socket.destroy(new Error("it has stopped answering"));
      isPinged = true;
      const answered = (): void => void (isPinged = false);
      client.ping().then(answered, answered);
      // During the handshake the ping is only queued, and does not restart the clock.
      socket.setTimeout(QUIET_MS);
    });
  });
}

/**
 * Opens the client's sockets. Its own connector listens for one error only, and a TLS socket that is closed during
 * its handshake can have two, of which the second would end the process. It also leaves a timer behind.
 */
function connectorFor({ AbstractConnector }: typeof IORedis): IORedis.RedisOptions["Connector"] {
  return class extends AbstractConnector {
    private socket: Socket | undefined;

    constructor(private readonly options: unknown) {
      super(0);
    }

    connect(): Promise<Socket> {
      const { host, port, tls } = this.options as { host: string; port: number; tls?: ConnectionOptions };
      this.socket = tls ? connectSecurely({ ...tls, host, port }) : connect({ host, port });
      joinWrites(this.socket);
      return Promise.resolve(this.socket.on("error", () => {}));
    }

    override disconnect(): void {
      this.socket?.destroy();
    }
  };
}

/** The commands of one tick share a system call. In a pipeline they would too, but fail if its connection dropped. */
function joinWrites(socket: Socket): void {
  const write = socket.write.bind(socket);
  socket.write = (command: string | Uint8Array): boolean => {
    if (socket.writableCorked === 0) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    return write(command);
  };
}
