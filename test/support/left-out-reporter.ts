import type { Reporter, TestModule } from "vitest/node";

const ADVICE = [
  "Some tests need programs or files that are not part of this project:",
  "  redis-server, chromium   sudo apt-get install redis-server chromium",
  "  postgresql, openpyxl     sudo apt-get install postgresql python3-openpyxl",
  "  MILLRACE_GIT_DOC         the HTML folder of Debian's git-doc 2.39.5",
  "  MILLRACE_TEST_DATA       a folder of reference data; see docs/architecture.md",
];

/** Names the tests that were skipped. Under MILLRACE_NO_SKIPS, any such test fails the run. */
export class LeftOutReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]) {
    const skipped = modules.flatMap((module) => [...module.children.allTests("skipped")]);
    if (skipped.length === 0 || process.argv.includes("-t")) return;
    const counts = new Map<string, number>();
    for (const { module, parent, name } of skipped) {
      const label = `${module.relativeModuleId} > ${parent.type === "suite" ? parent.fullName : name}`;
      counts.set(label, (counts.get(label) ?? 0) + 1);
    }
    const lines = [...counts].map(([label, count]) => `  ${label}${count > 1 ? ` (${count} tests)` : ""}`);
    console.log(["Left out:", ...lines, "", ...ADVICE, ""].join("\n"));
    if (process.env.MILLRACE_NO_SKIPS) process.exitCode = 1;
  }
}
