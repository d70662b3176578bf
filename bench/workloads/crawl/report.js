import { existsSync, readFileSync } from "node:fs";

/** On Linux `maxRSS` starts at the size of the parent, which holds the site. */
export function peakMemory() {
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "utf8") : "";
  return 1024 * Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? process.resourceUsage().maxRSS);
}

/** Prints the counts for a map from each page to its links, and this process's peak memory. */
export function report(linksByPage) {
  let links = 0;
  for (const [page, targets] of linksByPage) {
    for (const target of targets) if (target !== page && linksByPage.has(target)) links++;
  }
  console.log(JSON.stringify({ pages: linksByPage.size, links, peakMemory: peakMemory() }));
}
