import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/folder.ts";
import { ENDLESS, INSTANT, MINUTE, openRig } from "./rig.ts";

const DAY = 1440 * MINUTE;
const TICKING = `triggers: { on: { schedule: "* * * * *" }, off: { schedule: "* * * * *" } }\n${INSTANT}`;

async function retire({ needs }) {
  const flows = needs.definitions.dialect("flow");
  await flows.retire(await flows.find("f"), "test");
}

test.each([
  ["its flow", retire],
  ["its name", (rig) => rig.apply("f", INSTANT)],
])("a trigger's state outlasts the absence of %s, and a restart", async (_, remove) => {
  const db = join(tempFolder(), "baton.db");
  let rig = await openRig({ db });
  await rig.apply("f", TICKING);
  await rig.request("POST", "/v1/triggers/f/off/disable");
  await rig.minutes(1);
  await remove(rig);
  await rig.close();
  rig = await openRig({ db, clock: rig.clock });
  await rig.minutes(1);
  expect([await rig.get("/v1/triggers"), await rig.get("/v1/upcoming")]).toEqual([[], []]);
  expect((await rig.request("POST", "/v1/triggers/f/off/enable")).status).toBe(404);
  expect(await rig.runs("f")).toHaveLength(1);

  await rig.apply("f", TICKING);
  await rig.clock.rest();
  expect(await rig.outcomes("f/on")).toEqual(["00:01 started", "00:02 started"]);
  expect(await rig.get("/v1/triggers/f/off")).toMatchObject({ enabled: false, record: [] });
});

test("a backfill goes on when its trigger is back", async () => {
  const rig = await openRig();
  const source = `triggers: { tick: { schedule: "@daily" } }\n${ENDLESS}`;
  await rig.apply("f", source);
  await rig.request("POST", "/v1/triggers/f/tick/backfill", { from: "2029-12-01", to: "2029-12-02" });
  await rig.clock.rest();
  await retire(rig);
  await rig.cancel((await rig.runs("f"))[0]);
  expect(await rig.runs("f")).toHaveLength(1);
  await rig.apply("f", source);
  await rig.clock.rest();
  expect(await rig.runs("f")).toHaveLength(2);
});

test("the state of a trigger that stays away is deleted after 30 days", async () => {
  const rig = await openRig();
  const { triggers } = rig.needs.store;
  await rig.apply("f", TICKING);
  await rig.minutes(1);
  const ids = await triggers.idsOf("flow", "f");
  const stored = async () => [(await triggers.idsOf("flow", "f")).length, (await triggers.firings(ids, 9)).length];
  await rig.apply("f", INSTANT);
  await rig.clock.pass(29 * DAY);
  await rig.apply("f", `${INSTANT}\ndescription: Another version`);
  expect(await stored()).toEqual([2, 2]);
  await rig.clock.pass(DAY);
  expect(await stored()).toEqual([0, 0]);
});

test("a trigger as release 0.1.0 stored it is recognised under a new name", async () => {
  const rig = await openRig();
  const source = (name) => `triggers: { ${name}: { webhook: { secret: github } } }\n${INSTANT}`;
  await rig.apply("f", source("push"));
  await rig.runtime.store.transaction(async ({ triggers }) => {
    const [row] = await triggers.list({});
    await triggers.write([{ row: { ...row, enabled: false, extra: { after: null, secret: "github" } }, firings: [] }]);
  });
  await rig.apply("f", source("pushed"));
  expect(await rig.get("/v1/triggers")).toMatchObject([{ trigger: "pushed", enabled: false }]);
});
