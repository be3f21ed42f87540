import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

const SLOW = ["test/**/*.slow.test.ts", "test/{cluster,console,examples,faults,sdk,upgrade}/**/*.test.ts"];
/** By default a poll gives up after a second, which starting a thread can take on a busy machine. */
const expect = { poll: { timeout: 30_000 } };

// Tests reach only loopback, and those of proxies set their own.
for (const name of Object.keys(process.env)) if (/^(https?|all|no)_proxy$/i.test(name)) delete process.env[name];

export default defineConfig({
  test: {
    // Many tests wait on a process or a disk, so even two cores have room for three files at once.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    projects: [
      {
        test: {
          name: "quick",
          include: ["test/**/*.test.ts"],
          exclude: [...SLOW, "**/node_modules/**"],
          testTimeout: 60_000,
          hookTimeout: 60_000,
          expect,
        },
      },
      { test: { name: "slow", include: SLOW, testTimeout: 300_000, hookTimeout: 600_000, expect } },
    ],
  },
});
