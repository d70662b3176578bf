const SHOWN_PATH_LENGTH = 200;

/** The codec refused a value, because it would not have arrived as it left. */
export class NotSerializableError extends Error {
  override readonly name: string = "NotSerializableError";
  readonly code = "NOT_SERIALIZABLE";

  constructor(
    /** Where the refused part is, such as `value.user.socket`. */
    readonly path: string,
    what: string,
    advice: string,
  ) {
    const shown = path.length > SHOWN_PATH_LENGTH ? `${path.slice(0, SHOWN_PATH_LENGTH)}…` : path;
    super(`${shown} is ${what}, which cannot be sent to another thread or stored. ${advice}`);
  }
}
