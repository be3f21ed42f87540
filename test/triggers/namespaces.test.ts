import { expect, test, vi } from "vitest";
import { INSTANT, openRig } from "./rig.ts";

const MINUTELY = `${INSTANT}\ntriggers: { t: { schedule: "* * * * *" } }`;

async function open(...names) {
  const rig = await openRig();
  const teams = [];
  for (const name of names) {
    await rig.request("POST", "/v1/namespaces", { name });
    const headers = { authorization: `Bearer ${rig.key}`, "baton-namespace": name };
    teams.push(async (method, path, body?) => {
      const reply = await rig.request(method, path, body, headers);
      expect(reply.status, reply.text).toBeLessThan(300);
      return reply.body;
    });
  }
  return [rig, ...teams];
}

test("triggers of one name fire each in its own namespace, and follow only its runs", async () => {
  const [rig, red, blue] = await open("red", "blue");
  for (const team of [red, blue]) {
    await team("POST", "/v1/flows", { file: "f.yaml", source: MINUTELY });
    await team("POST", "/v1/flows", {
      file: "g.yaml",
      source: `${INSTANT}\ntriggers: { t: { workflow: { after: f } } }`,
    });
  }
  await rig.minutes(1);
  await blue("POST", "/v1/triggers/f/t/disable", {});
  await rig.minutes(1);
  const flowsRun = async (team) => (await team("GET", "/v1/runs")).map(({ flow }) => flow).sort();
  await expect.poll(() => Promise.all([red, blue].map(flowsRun))).toEqual([[..."ffgg"], [..."fg"]]);
  expect([await rig.get("/v1/runs"), await rig.get("/v1/triggers")]).toEqual([[], []]);
});

test("a namespace whose many flows are held up does not hold up another's schedule", async () => {
  const [rig, red, blue] = await open("red", "blue");
  await rig.needs.in("red").store.transaction(async (transaction) => {
    const schedule = { lines: [{ cron: "* * * * *", zone: "UTC" }], except: [], overlap: "allow" };
    const { scheduler } = rig.needs.in("red");
    for (let n = 0; n < 600; n++)
      await scheduler.declare(transaction, { dialect: "flow", owner: `f${n}` }, () => [
        { name: "t", kind: "schedule", schedule },
      ]);
  });
  await blue("POST", "/v1/flows", { file: "f.yaml", source: MINUTELY.replace("* * * * *", "30 1 * * * *") });
  let release = () => {};
  const held = new Promise<void>((resolve) => (release = resolve));
  const flows = rig.needs.in("red").definitions.dialect("flow");
  const fire = flows.fire.bind(flows);
  const fired = vi.spyOn(flows, "fire").mockImplementation((...firing) => held.then(() => fire(...firing)));
  try {
    await rig.minutes(2);
    await expect.poll(() => blue("GET", "/v1/runs")).toHaveLength(1);
    expect([fired.mock.calls.length, await red("GET", "/v1/runs")]).toEqual([128, []]);
  } finally {
    release();
  }
});
