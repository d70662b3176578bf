/** The standard streams to which a writer has sent a file. The command line adds nothing to those. */
export const claimedStreams = new WeakSet<NodeJS.WriteStream>();
