import { describe } from "vitest";
import { isInHistory, RELEASES } from "../../scripts/releases.js";

export { buildRelease, cliOf } from "../../scripts/releases.js";

export type Release = keyof typeof RELEASES;

/** A suite for each release. One whose commit this clone lacks is skipped, except in CI. */
export function describeReleases(suite: (release: Release) => void) {
  for (const [release, commit] of Object.entries(RELEASES))
    describe.skipIf(!isInHistory(commit) && !process.env.CI)(release, () => suite(release as Release));
}
