import { defineConfig } from "vitest/config";

/** `make upgrade-test`. It is apart from `make test` because it needs the git history, and builds a second Heddle. */
export default defineConfig({
  test: {
    include: ["test/releases/*.upgrade.ts"],
    globalSetup: ["test/support/kafka-setup.ts"],
    disableConsoleIntercept: true,
    testTimeout: 900_000,
  },
});
