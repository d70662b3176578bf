/** Where flows and nodes were made, for failures that have no stack of their own, such as a timeout. */

/** For each name, a stack from each place that used it. Stacks are taken only while a command imports a flow file, since each costs microseconds. */
export const definitions = { stacks: new Map<string, Error[]>(), isRecording: false };

export function noteDefinition(name: string | undefined): void {
  const { stacks, isRecording } = definitions;
  if (!isRecording || name === undefined) return;
  if (!stacks.has(name)) stacks.set(name, []);
  stacks.get(name)!.push(new Error());
}
