import { defineConfig } from "vitest/config";
import { LeftOutReporter } from "./test/support/left-out-reporter.js";

// Tests import "millrace" as users do and get the build, which Node loads itself so that workers share it.
export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    server: { deps: { external: [/\/dist\//] } },
    reporters: ["default", new LeftOutReporter()],
    testTimeout: 120_000,
    hookTimeout: 60_000,
    maxWorkers: 2,
  },
});
