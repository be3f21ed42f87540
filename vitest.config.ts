import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

const SLOW = "test/**/*.slow.test.ts";

export default defineConfig({
  test: {
    // Many tests wait on a process or a disk, so even two cores have room for three files at once.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    projects: [
      {
        test: {
          name: "quick",
          include: ["test/**/*.test.ts"],
          exclude: [SLOW, "**/node_modules/**"],
          testTimeout: 60_000,
          hookTimeout: 60_000,
        },
      },
      { test: { name: "slow", include: [SLOW], testTimeout: 300_000, hookTimeout: 600_000 } },
    ],
  },
});
