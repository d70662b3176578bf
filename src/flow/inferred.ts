/**
 * Lets a node or collector that is written inside a join take its types from that join. The type checker puts off a
 * generic call until the arguments before it are inferred only if it returns a function, so this poses as one that
 * nobody can call. There is nothing of it at run time.
 */
export interface Inferred {
  (this: never, none: never): never;
}
