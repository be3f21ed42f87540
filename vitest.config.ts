import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

/** With no record of times, Vitest starts the largest files first. The comparison is small, and takes minutes. */
class LongestFirst extends BaseSequencer {
  override async sort(files) {
    const isLong = ({ moduleId }) => Number(moduleId.endsWith("conductor/compare.test.ts"));
    return (await super.sort(files)).toSorted((a, b) => isLong(b) - isLong(a));
  }
}

export default defineConfig({
  test: {
    sequence: { sequencer: LongestFirst },
    include: ["test/**/*.test.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Many tests wait on a process or a disk, so even two cores have room for three files at once.
    maxWorkers: Math.max(3, availableParallelism() - 1),
  },
});
