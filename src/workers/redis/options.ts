/** How a run reaches its cluster, and how patient it is with it. */
export interface ClusterOptions {
  /**
   * `redis://[[user]:password@]host[:port][/database]`, or `rediss://` for TLS. If it has no password, that in
   * `MILLRACE_CLUSTER_PASSWORD` is used.
   */
  readonly url: string;
  /** How long a worker may be silent before its items run elsewhere. Default 10,000. */
  readonly leaseMs?: number;
  /**
   * How long items may wait with no worker, or no server, before the run fails with `CLUSTER_FAILED`. By default
   * 10,000 for the first worker, and five minutes once there has been one. May be `Infinity`.
   */
  readonly waitMs?: number;
}
