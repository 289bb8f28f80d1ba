import { defineConfig } from "vitest/config";

/** `make chaos`. These runs take minutes and kill their brokers, so each has its own, one run at a time. */
export default defineConfig({
  test: {
    include: ["test/chaos/*.chaos.ts"],
    fileParallelism: false,
    disableConsoleIntercept: true,
    testTimeout: 0,
    hookTimeout: 180_000,
  },
});
