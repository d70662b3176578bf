import { existsSync, readFileSync } from "node:fs";

/** Prints the counts for a map from each page to its links, and this process's peak memory. */
export function report(linksByPage) {
  let links = 0;
  for (const [page, targets] of linksByPage) {
    for (const target of targets) if (target !== page && linksByPage.has(target)) links++;
  }
  // On Linux `maxRSS` starts at the size of the parent, which holds the site.
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "utf8") : "";
  const peakMemory = 1024 * Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? process.resourceUsage().maxRSS);
  console.log(JSON.stringify({ pages: linksByPage.size, links, peakMemory }));
}
