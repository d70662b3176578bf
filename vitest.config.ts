import { defineConfig } from "vitest/config";

// Tests import "millrace" as users do and get the build, which Node loads itself so that workers share it.
export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    server: { deps: { external: [/\/dist\//] } },
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 2,
  },
});
