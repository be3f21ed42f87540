import { expect, test } from "vitest";
import { problemsOf } from "../flow/problems.ts";
import { firing, flowWith, openAlerted, resolved } from "./alerts.ts";
import { MINUTE } from "./rig.ts";

test("each alert of a group whose labels match fires once, however often it is sent", async () => {
  const rig = await openAlerted(flowWith('match: { alertname: [Down, Slow], team: "" }'));
  const group = [firing("a"), firing("b"), firing("c", 0, { team: "db" }), firing("d", 0, { alertname: "Downer" })];
  const answers = await Promise.all([rig.notify(group), rig.notify(group)]);
  await rig.notify([...group, firing("e")]);
  const runs = await rig.runs("f");
  expect(answers.map(({ status }) => status)).toEqual([200, 200]);
  expect(answers.flatMap(({ body }) => body.runs)).toHaveLength(2);
  expect([await rig.hosts(), await rig.told()]).toEqual([["a", "b", "e"], Array(3).fill("started: ")]);
  const alerts = runs.map(({ output }) => output.fired.alert);
  expect(alerts).toContainEqual({ ...firing("a"), receiver: "baton", externalURL: "http://a" });
});

test("an alert fires when its hold is over, unless it has resolved", async () => {
  const rig = await openAlerted(flowWith("hold: 5m"));
  await rig.notify([firing("a"), firing("b")]);
  await rig.clock.pass(4 * MINUTE);
  await rig.notify([firing("a"), resolved("b", 0, 3)]);
  expect(await rig.get("/v1/triggers/f/page")).toMatchObject({
    when: "POST /v1/hooks/f/page (all alerts, held for 5m)",
    pending: [{ key: "Down host=a", waitsFor: "hold", until: "2030-01-01T00:05:00.000Z" }],
  });
  expect(await rig.hosts()).toEqual([]);
  await rig.clock.pass(MINUTE);
  expect([await rig.hosts(), await rig.told()]).toEqual([["a"], ["skipped: It resolved within its hold", "started: "]]);
});

test("the secret is a bearer token or a password, and a stranger leaves no trace", async () => {
  const rig = await openAlerted(flowWith());
  const sent = [
    "",
    "Bearer open",
    `Basic ${btoa("open:sesame")}`,
    `Basic ${btoa("me:open:sesame")}`,
    "bearer open:sesame",
  ];
  const answers = await Promise.all(sent.map((authorization) => rig.post({ alerts: [] }, authorization)));
  expect([answers.map(({ status }) => status), await rig.told()]).toEqual([[401, 401, 401, 200, 200], []]);
});

test.each([
  ["{ alert: {} }", 'needs "secret"'],
  ["{ alert: { secret: am, hold: soon } }", "duration"],
  ['{ alert: { secret: am, match: { a: "${{ 1 }}" } } }', 'use "if"'],
  ["{ webhook: { secret: a, scheme: paypal } }", "one of github"],
])("%s is refused", (trigger, words) => {
  expect(JSON.stringify(problemsOf(`triggers: { t: ${trigger} }\ntasks: { a: { run: ls } }`))).toContain(
    JSON.stringify(words).slice(1, -1),
  );
});
