/**
 * An array whose members are each written as a value of their own, so that they arrive sharing nothing. It also spares
 * the writer a table of all their objects, and the reader a second pass over those that are plain.
 */
export class Separate {
  constructor(readonly members: readonly unknown[]) {}
}
