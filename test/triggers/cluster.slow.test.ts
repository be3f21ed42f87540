import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { checkFlow } from "../../src/flow/compile/checked.ts";
import { FakeClock } from "../support/clock.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { join } from "./cluster.ts";
import { INSTANT, MINUTE } from "./rig.ts";

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("two servers fire each due time, and each file, once", { timeout: 120_000 }, async () => {
    const [url, clock] = [await newDatabase(name), new FakeClock()];
    const [one, two] = [await join(url, clock), await join(url, clock)];
    const folder = tempFolder({ "a.csv": "", "b.csv": "", "c.csv": "" });
    const schedules = ["allow", "wait"].map(
      (overlap) =>
        `${overlap}: { schedule: { cron: "* * * * *", overlap: ${overlap}, catch_up: all, until: 2030-01-01T00:10 } }`,
    );
    const source = `triggers: { ${schedules}, file: { file: { path: "*.csv", stable: 0s } } }\n${INSTANT}`;
    await Promise.all(
      [one, two].map(({ flows }) => flows.save([checkFlow({ source, file: "f.yaml", folder }, DEFAULT_LIMITS)])),
    );
    const ids = (await two.store.triggers.list({})).map(({ id }) => id);
    const recorded = async () => {
      clock.advance(MINUTE / 4);
      return (await two.store.triggers.firings(ids, 100)).length;
    };
    await expect.poll(recorded, { interval: 25, timeout: 100_000 }).toBe(23);
    const firings = await one.store.triggers.firings(ids, 100);
    expect(new Set(firings.map(({ trigger, dueAt, subject }) => `${trigger} ${dueAt ?? subject}`)).size).toBe(23);
    const runs = await one.store.listRuns({ limit: 100 });
    expect(runs.map(({ id }) => id).sort()).toEqual(firings.flatMap(({ run }) => run ?? []).sort());
    // The clock may outrun the database, and then the other schedule rightly skips a time.
    expect(runs.filter(({ trigger }) => trigger !== "wait")).toHaveLength(13);

    // A renamed flow takes the record along, and fires only for the file that is new.
    const renamed = checkFlow(
      { source: source.replace("file: {", "inbox: {"), file: "g.yaml", folder },
      DEFAULT_LIMITS,
    );
    await two.flows.save([{ ...renamed, origin: { flow: "f", isEdit: true } }]);
    writeFileSync(`${folder}/d.csv`, "");
    ids.splice(0, 3, ...(await one.store.triggers.list({})).map(({ id }) => id));
    await expect.poll(recorded, { interval: 25, timeout: 100_000 }).toBe(24);
    expect(await one.store.listRuns({ flow: "g", limit: 100 })).toMatchObject([{ trigger: "inbox" }]);
  });
});

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("two servers raise each alert once", { timeout: 120_000 }, async () => {
    const [url, clock] = [await newDatabase(name), new FakeClock()];
    const [one, two] = [await join(url, clock), await join(url, clock)];
    const source = `
      triggers: { nightly: { schedule: { cron: "1 0 1 1 *", catch_up: latest } } }
      tasks: { wait: { delay: 1m, warn_after: 30s }, stop: { fail: Disk full } }
      alerts: { ops: { mail: ops@example.com, missing: "5 0 1 1 *" } }`;
    await one.flows.save([checkFlow({ source, file: "f.yaml" }, DEFAULT_LIMITS)]);
    const raised = async () => {
      clock.advance(MINUTE / 20);
      const runs = await two.store.listRuns({ limit: 100 });
      return runs.flatMap(({ input }) => input.alert?.event ?? []).sort();
    };
    await expect.poll(raised, { interval: 25, timeout: 100_000 }).toEqual(["failed", "late", "missing"]);
    for (let looks = 0; looks < 20; looks++) expect(await raised()).toHaveLength(3);
  });
});
