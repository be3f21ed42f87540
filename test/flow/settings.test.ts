import { expect, test, vi } from "vitest";
import { batonTest } from "../service/rig.ts";
import { openRig } from "../triggers/rig.ts";
import { problemsOf } from "./problems.ts";

const SHIP = `inputs: { to: {} }
triggers: { go: { manual: {}, input: { to: "\${{ settings.depot }}" } } }
tasks: { pack: { worker: { queue: pack, input: { region: "\${{ settings.region }}" } } } }
outputs: { to: "\${{ inputs.to }}", region: "\${{ settings.region }}" }`;

test("a run needs its settings, keeps them through a retry, and passes them to a test made from it", async () => {
  const rig = await openRig();
  const set = (name, value) => rig.request("PUT", `/v1/settings/${name}`, { value });
  const start = () => rig.request("POST", "/v1/runs", { flow: "ship" });
  async function work(status) {
    const [{ taskId, workflowInstanceId, inputData }] = await rig.get("/api/tasks/poll/batch/pack?timeout=0");
    await rig.request("POST", "/api/tasks", { taskId, workflowInstanceId, status });
    return inputData.region;
  }
  await set("depot", "Kiel");
  const unset = '"ship" needs the setting "region", which is not set. Set it with "baton settings set region VALUE".';
  expect((await rig.request("POST", "/v1/flows", { file: "ship.yaml", source: SHIP })).body.notes).toEqual([unset]);
  expect(await start()).toMatchObject({ status: 400, text: expect.stringContaining("baton settings set region") });

  await set("REGION", "007");
  const [{ id }, { id: other }] = [(await start()).body, (await start()).body];
  await set("region", "us");
  expect([await work("FAILED"), await work("COMPLETED")]).toEqual(["007", "007"]);
  await rig.request("POST", `/v1/runs/${id}/retry`, {});
  await work("COMPLETED");
  expect((await rig.get(`/v1/runs/${id}`)).output).toEqual({ to: "Kiel", region: "007" });
  expect((await rig.get("/v1/settings")).map(({ name, value }) => `${name}=${value}`)).toEqual([
    "depot=Kiel",
    "region=us",
  ]);

  const { text } = await rig.get(`/v1/runs/${other}/test`);
  expect(text).toContain('region: "007"');
  expect((await batonTest({ "ship.yaml": SHIP, "ship.test.yaml": text })).code).toBe(0);
  expect((await rig.request("DELETE", "/v1/settings/region")).status).toBe(200);
  expect((await rig.request("DELETE", "/v1/settings/region")).status).toBe(404);
});

test("a variable of the server stands in for a setting, and an item may have the name", async () => {
  vi.stubEnv("BATON_SETTING_API_HOST", "a.example");
  const rig = await openRig();
  await rig.apply(
    "walk",
    `tasks: { all: { each: { in: [{ size: 2 }], as: settings, tasks: { note: { set: { size: "\${{ settings.size }}" } } } } } }
outputs: { size: "\${{ vars.size }}", host: "\${{ settings['api-host'] }}" }`,
  );
  expect((await rig.request("POST", "/v1/runs", { flow: "walk" })).body.output).toEqual({ size: 2, host: "a.example" });
  vi.unstubAllEnvs();
});

test("an expression must name its setting", () => {
  const source = 'tasks: { a: { set: { x: "${{ settings[inputs] }}" } } }';
  expect(JSON.stringify(problemsOf(source))).toContain("setting.unnamed");
});
