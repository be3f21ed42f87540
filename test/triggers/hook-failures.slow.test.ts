import { expect, test } from "vitest";
import { HOOK, openHooked, SHOWING } from "./hooked.ts";

const flowWith = (rules = "") => `triggers: { hook: { ${HOOK}, ${rules} } }\n${SHOWING}`;
const fireAll = async (rig) => (await rig.request("POST", "/v1/triggers/f/hook/fire-all", {})).body;

test.each([
  ["input", `inputs: { n: { type: string } }\n${flowWith('input: { n: "${{ trigger.body.n }}" }')}`],
  ["if", flowWith("if: trigger.body.no.such")],
])("a delivery that fails by its %s starts one run, whether it is fired again or sent again", async (_rule, broken) => {
  const rig = await openHooked();
  await rig.apply("f", broken);
  for (const id of ["a", "a", "b", undefined]) expect((await rig.post({ n: 1 }, id)).status).toBe(400);
  expect(await fireAll(rig)).toMatchObject({ fired: 0, missed: 4 });

  await rig.apply("f", flowWith());
  expect((await rig.post({ n: 1 }, "b")).status).toBe(201);
  expect(await fireAll(rig)).toMatchObject({ fired: 4, missed: 0 });
  expect(await rig.post({ n: 1 }, "a")).toMatchObject({ status: 200, repeated: true });
  await rig.clock.rest();
  expect((await rig.runs("f")).map(({ output }) => output.fired.delivery).sort()).toEqual(["a", "b", null]);
  expect(await fireAll(rig)).toMatchObject({ fired: 0, missed: 0 });
});

test("a delivery that fails is one signal, however it comes again", async () => {
  const rig = await openHooked();
  const flow = (key) => `key: k
triggers: { manual: { manual: {} }, hook: { ${HOOK}, signal: { name: go, key: "\${{ ${key} }}" } } }
tasks: { wait: { worker: nobody } }`;
  await rig.apply("f", flow("trigger.body.no.such"));
  await rig.start("f");
  expect((await rig.post({ key: "k" }, "a")).status).toBe(400);
  await rig.apply("f", flow("trigger.body.key"));
  await fireAll(rig);
  await rig.post({ key: "k" }, "a");
  expect(await rig.told()).toEqual(["failed a", "signaled a", "skipped a"]);
});
