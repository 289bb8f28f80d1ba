import { defineConfig } from "vitest/config";

/** `make test-vm`. It is apart from `make test` because it builds a system image, and emulates a machine. */
export default defineConfig({
  test: {
    include: ["test/vm/*.vm.ts"],
    globalSetup: ["test/support/kafka-setup.ts"],
    disableConsoleIntercept: true,
    testTimeout: 3_600_000,
    hookTimeout: 300_000,
  },
});
