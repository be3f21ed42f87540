import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// Many tests wait on a process or a disk, so even two cores have room for three files at once.

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: Math.max(3, availableParallelism() - 1),
  },
});
