/** The standard streams, by descriptor, to which a writer has sent a file. The command line adds nothing to those. */
export const claimedStreams = new Set<number>();
export const STDOUT = 1;
