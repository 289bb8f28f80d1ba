import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // Most tests wait on other processes, so even two cores have room for three at once.
    maxWorkers: 3,
    // Node.js parses these certificates at every start, and the tests start it hundreds of times. Only npm needs them.
    env: { NODE_EXTRA_CA_CERTS: "", REGISTRY_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS ?? "" },
    projects: [
      {
        test: {
          name: "unit",
          isolate: false,
          include: ["services/**/*.test.ts", "test/faults/*.test.ts"],
          testTimeout: 60_000,
          hookTimeout: 60_000,
        },
      },
      {
        test: {
          name: "integration",
          include: ["test/**/*.test.ts"],
          exclude: ["test/faults/**"],
          globalSetup: ["test/support/kafka-setup.ts"],
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
});
