import { beforeAll, describe, expect, test } from "vitest";
import { deferToSuiteEnd, describeStores, type StoreName } from "../support/databases.ts";
import { describeReleases, type Release } from "./releases.ts";
import { openSite, type Site, type Story } from "./site.ts";
import { ACCESS, SUBMISSIONS } from "./stories/access.ts";
import { AGENTS } from "./stories/agents.ts";
import { FLOWS } from "./stories/flows.ts";
import { INTERRUPTED } from "./stories/interrupted.ts";
import { MEANINGS } from "./stories/meanings.ts";
import { TRIGGERS } from "./stories/triggers.ts";
import { WORKFLOWS } from "./stories/workflows.ts";
import { countRows } from "./tables.ts";
import { differences, pathsToRead, read } from "./views.ts";

const AT_REST = { ...FLOWS, ...WORKFLOWS, ...TRIGGERS, ...MEANINGS, ...ACCESS, ...AGENTS };

function upgradeSuite(release: Release, store: StoreName, signal: NodeJS.Signals) {
  const defer = deferToSuiteEnd();
  const checks = new Map<string, () => Promise<void>>();
  let site: Site;
  let rows: Record<string, number>;
  let before: Awaited<ReturnType<typeof read>>;

  async function tell(stories: Record<string, Story>) {
    for (const [name, story] of Object.entries(stories)) checks.set(name, await story(site));
  }

  beforeAll(async () => {
    site = await openSite(release, store, defer);
    await site.restart(["--approve-definitions"]);
    await tell(SUBMISSIONS);
    await site.restart();
    await tell(AT_REST);
    await tell(INTERRUPTED);
    before = await read(site, await pathsToRead(site));
    rows = await countRows(site);
    await site.upgrade(signal);
  });

  test("the release has used every table", () => {
    expect(rows).toHaveProperty("runs");
    expect(Object.keys(rows).filter((table) => rows[table] === 0)).toEqual([]);
  });

  test("the API shows all that it showed", async () => {
    const after = await read(site, [...before.keys()]);
    // A cluster's second server adds an admin key, which is named for its folder.
    expect(differences(before, after, [...site.moving, site.secondData])).toEqual([]);
  });

  test("every run can be explained", async () => {
    for (const { id } of await site.get("/v1/runs?limit=1000"))
      expect(await site.server.request("GET", `/v1/runs/${id}/why`)).toMatchObject({ status: 200 });
  });

  for (const name of Object.keys({ ...INTERRUPTED, ...AT_REST, ...SUBMISSIONS })) test(name, () => checks.get(name)());

  test("no run is left, and the server has logged no error", async () => {
    for (const { id } of await site.get("/v1/runs?limit=1000"))
      expect((await site.follow(id).ended()).endedAt).toBeTruthy();
    expect(site.server.process.output.stderr).not.toMatch(/"level":50/);
  });

  test("the release refuses the store once it has been migrated", async ({ skip }) => {
    skip((await countRows(site)).migrations === rows.migrations, "The format has not changed since");
    await expect(site.restart()).rejects.toThrow("Upgrade Baton");
  });
}

describeReleases((release) => {
  describe("after SIGTERM", () => upgradeSuite(release, "SQLite", "SIGTERM"));
  // A crash leaves attempts in the store that a server which stops in order would have ended.
  describe("after SIGKILL", () => describeStores((store) => upgradeSuite(release, store, "SIGKILL")));
});
