/** Makes `fn` an instance of the same class as `object`, with its members: one value that serves as both. */
export function callable<Fn extends (...args: never[]) => unknown, Target extends object>(
  fn: Fn,
  object: Target,
): Fn & Target {
  const { call, apply, bind } = Object.getOwnPropertyDescriptors(Function.prototype);
  Object.setPrototypeOf(fn, Object.getPrototypeOf(object) as object);
  return Object.defineProperties(fn, { call, apply, bind, ...Object.getOwnPropertyDescriptors(object) }) as Fn & Target;
}
