export const KEY_PREFIX = "millrace";
/** An epoch's id is so many hexadecimal digits. */
export const EPOCH_ID_LENGTH = 16;

/** Where Redis keeps the parts of one epoch. Each key starts with `millrace:ID:`. */
export interface EpochKeys {
  readonly manifest: string;
  readonly params: string;
  /** A hash of the batches that are too large for their jobs. */
  readonly payloads: string;
  /** A stream. */
  readonly reports: string;
  /** BullMQ puts the prefix before this, and names of its own after it. */
  readonly queueName: string;
}

export function keysOf(epoch: string): EpochKeys {
  const key = (name: string): string => `${KEY_PREFIX}:${epoch}:${name}`;
  return {
    manifest: key("flow"),
    params: key("params"),
    payloads: key("payloads"),
    reports: key("reports"),
    queueName: epoch,
  };
}
