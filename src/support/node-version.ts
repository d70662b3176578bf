/** Whether this is that release of a long-term line of Node, or a later one. The odd line that follows it is not. */
export function isNodeAtLeast(major: number, minor: number): boolean {
  const [ownMajor, ownMinor] = process.versions.node.split(".").map(Number);
  return ownMajor === major ? ownMinor >= minor : ownMajor >= major + 2;
}
