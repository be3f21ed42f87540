import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { problemsOf } from "../flow/problems.ts";
import { SteppedClock } from "../runtime/stepped-clock.ts";
import { batonTest } from "../service/rig.ts";
import { tempFolder, writeFiles } from "../support/folder.ts";
import { HOOK, openHooked, SHOWING } from "./hooked.ts";

function clockAt(timeMs) {
  const clock = new SteppedClock();
  clock.advance(timeMs - clock.now());
  return clock;
}

const bodies = async (rig) => (await rig.runs("f")).map(({ output }) => output.fired.body);

describe("a trigger's if", () => {
  test("skips what it is false for, and fails what it cannot decide", async () => {
    const rig = await openHooked();
    await rig.apply(
      "f",
      `triggers: { hook: { ${HOOK}, if: "trigger.body.ref.name === 'main' || trigger.body.ref.odd" } }\n${SHOWING}`,
    );
    expect(await rig.post({ ref: { odd: false } }, "1")).toEqual({
      status: 200,
      run: null,
      repeated: false,
      outcome: "skipped",
    });
    expect(await rig.post({ ref: { name: "main" } }, "2")).toMatchObject({ status: 201 });
    expect(await rig.post({ ref: { odd: 1 } }, "3")).toMatchObject({
      status: 400,
      message: expect.stringContaining("true or false"),
    });
    expect(await rig.post({}, "4")).toMatchObject({ status: 400 });
    expect(await rig.told()).toEqual(["skipped 1", "started 2", "failed 3", "failed 4"]);
  });

  test("is evaluated for a test case's event", async () => {
    const hook = `{ ${HOOK}, if: trigger.body.ok, input: { n: "\${{ trigger.body.deep.n }}" } }`;
    const { cases } = await batonTest({
      "f.yaml": `inputs: { n: {} }\ntriggers: { hook: ${hook} }\n${SHOWING}`,
      "f.test.yaml": `cases:
  - { name: a, fired: { body: { ok: false } }, expect: { status: skipped } }
  - { name: b, fired: { body: { ok: false } } }
  - { name: c, fired: { body: { ok: true, deep: { n: 1 } } }, expect: { status: skipped } }
  - { name: d, inputs: { n: 1 } }`,
    });
    expect(cases.map(({ differences }) => differences)).toEqual([
      [],
      [`status: expected succeeded, but the trigger's "if" skipped the event`],
      ["status: expected skipped, but the run succeeded"],
      [],
    ]);
  });

  test("and debounce work around files too", async () => {
    const [rig, folder] = [await openHooked(), tempFolder()];
    writeFiles(folder, { "a.csv": "1", "b.csv": "2", "empty.csv": "" });
    const file = `file: { path: "${folder}/*.csv", stable: 1s }`;
    await rig.apply("f", `triggers: { hook: { ${file}, if: trigger.file.size > 0, debounce: 1m } }\n${SHOWING}`);
    const outcomes = async () => (await rig.record("f/hook")).map(({ outcome }) => outcome).sort();
    await expect
      .poll(() => rig.clock.pass(1000).then(outcomes), { interval: 5 })
      .toEqual(["kept", "replaced", "skipped"]);
    await rig.clock.pass(60_000);
    expect(await outcomes()).toEqual(["replaced", "skipped", "started"]);
  });
});

describe("a debounce", () => {
  const flow = (more = "") =>
    `triggers: { hook: { ${HOOK}, debounce: { wait: 10s, key: "\${{ trigger.body.k }}"${more} } } }\n${SHOWING}`;

  test("starts one run for each key's pause, with the last event, and counts a repeat once", async () => {
    const rig = await openHooked();
    await rig.apply("f", flow());
    expect(await rig.post({ k: "a", n: 1 }, "1")).toEqual({ status: 202, run: null, repeated: false, outcome: "kept" });
    await rig.post({ k: "b", n: 2 }, "2");
    await rig.clock.pass(6000);
    await rig.post({ k: "a", n: 3 }, "3");
    await rig.clock.pass(6000);
    expect(await rig.post({ k: "a", n: 1 }, "1")).toEqual({ status: 200, run: null, repeated: true });
    expect((await rig.get("/v1/triggers"))[0].pending).toMatchObject([{ key: "a", until: "2030-01-01T00:00:16.000Z" }]);
    await rig.clock.pass(4000);
    await rig.post({ k: "a", n: 3 }, "3");
    await rig.minutes(1);
    expect((await bodies(rig)).map(({ n }) => n)).toEqual([2, 3]);
    expect(await rig.told()).toEqual(["replaced 1", "started 2", "skipped 1", "started 3", "skipped 3"]);
    const { summary } = await rig.get(`/v1/runs/${(await rig.runs("f"))[1].id}/why`);
    expect(summary).toContain("It was started by a debounce of 2 events for a, after a pause of 10s.");
  });

  test("fires at max_wait although events keep coming", async () => {
    const rig = await openHooked();
    await rig.apply("f", flow(", max_wait: 20s"));
    for (let n = 0; n < 6; n++) await rig.post({ k: 1, n }).then(() => rig.clock.pass(8000));
    expect((await bodies(rig)).map(({ n }) => n)).toEqual([2, 5]);
  });

  test("outlasts a redeploy and a restart", async () => {
    const db = join(tempFolder(), "baton.db");
    const first = await openHooked({ db });
    await first.apply("f", flow());
    await Promise.all([1, 2, 3].map((n) => first.post({ k: "a", n })));
    await first.post({ k: "a", n: 4 });
    await first.apply("f", `description: new\n${flow()}`);
    await first.close();
    const second = await openHooked({ db, clock: clockAt(first.clock.now() + 60_000) });
    await second.post({ k: "a", n: 5 });
    await second.minutes(1);
    expect((await bodies(second)).map(({ n }) => n)).toEqual([4, 5]);
  });

  test("lets its events go sooner if a new version shortens or removes it", async () => {
    const rig = await openHooked();
    await rig.apply("f", flow().replace("10s", "1h"));
    await rig.post({ k: "a", n: 1 });
    await rig.apply("f", flow());
    await rig.clock.pass(9000);
    await rig.post({ k: "b", n: 2 });
    await rig.clock.pass(1000);
    expect(await bodies(rig)).toMatchObject([{ n: 1 }]);
    await rig.apply("f", `triggers: { hook: { ${HOOK} } }\n${SHOWING}`);
    await rig.clock.rest();
    expect((await bodies(rig)).map(({ n }) => n).sort()).toEqual([1, 2]);
  });

  test("stores its run during a hold, and keeps an event that meets a going run with its key", async () => {
    const rig = await openHooked();
    await rig.apply("f", `key: one\ntriggers: { hook: { ${HOOK}, debounce: 10s } }\ntasks: { a: { worker: a } }`);
    await rig.request("POST", "/v1/hold", {});
    for (const id of ["1", "2"]) await rig.post({}, id).then(() => rig.minutes(1));
    expect(await rig.record("f/hook")).toMatchObject([
      { outcome: "started" },
      { outcome: "skipped", canFireAgain: true },
    ]);
  });

  test("lets go of its event when it is disabled, which can then be fired again once", async () => {
    const rig = await openHooked();
    await rig.apply("f", flow());
    await rig.post({ k: "a" }, "1");
    await rig.request("POST", "/v1/triggers/f/hook/disable", {});
    expect(await rig.post({ k: "b" }, "2")).toMatchObject({ status: 409 });
    await rig.minutes(1);
    const [{ entry }, ...others] = (await rig.record("f/hook")).filter(({ canFireAgain }) => canFireAgain);
    const fire = async () => (await rig.request("POST", "/v1/triggers/f/hook/fire", { entry })).status;
    expect([await fire(), others, await bodies(rig)]).toEqual([409, [], []]);
    await rig.request("POST", "/v1/triggers/f/hook/enable", {});
    expect([(await Promise.all([fire(), fire()])).sort(), await bodies(rig)]).toEqual([[200, 409], [{ k: "a" }]]);
  });
});

describe("a trigger's signal", () => {
  const flow = (more = "") => `
inputs: { order: {} }
key: "\${{ inputs.order }}"
triggers:
  manual: { manual: {} }
  hook: { ${HOOK}, signal: { name: paid, key: "\${{ trigger.body.order }}"${more} } }
tasks: { first: { signal: paid }, second: { signal: paid } }
outputs: { got: "\${{ [tasks.first.output.body.n, tasks.second.output.body.n] }}" }`;
  const outputOf = async (rig, { id }) => (await rig.get(`/v1/runs/${id}`)).output;

  test("goes once to the run with its key, and stays in the record if that has ended", async () => {
    const rig = await openHooked();
    await rig.apply("f", flow());
    const run = await rig.start("f", { order: 7 });
    expect((await rig.get(`/v1/runs/${run.id}/why`)).summary).toContain(
      'which the trigger "hook" sends for the key "7"',
    );
    const answers = await Promise.all([1, 1].map((n) => rig.post({ order: "7", n }, "1")));
    expect(answers.map(({ run, repeated }) => [run, repeated]).sort()).toEqual([
      [run.id, false],
      [run.id, true],
    ]);
    await rig.post({ order: 7, n: 2 }, "2");
    expect(await outputOf(rig, run)).toEqual({ got: [1, 2] });
    expect(await rig.post({ order: 7, n: 3 }, "3")).toMatchObject({ status: 200, outcome: "skipped" });
    const { entry, ...missed } = (await rig.record("f/hook")).at(-1);
    expect(missed).toMatchObject({ reason: "Its run has ended", key: "7", run: run.id, canFireAgain: true });
    await rig.post({ order: 8 }, "4");
    const { record } = await rig.get("/v1/triggers/f/hook?limit=1");
    expect(record.map(({ subject }) => subject)).toEqual(["4", "3"]);
    const next = await rig.start("f", { order: 7 });
    const { body } = await rig.request("POST", "/v1/triggers/f/hook/fire", { entry });
    expect([body.outcome, body.run, (await rig.runs("f")).length]).toEqual(["signaled", next.id, 2]);
  });

  test("that comes early reaches the run in order, also when both come at once", async () => {
    const rig = await openHooked();
    await rig.apply("f", flow());
    for (const order of [1, 2, 3]) expect(await rig.post({ order, n: 1 })).toMatchObject({ status: 202 });
    await rig.clock.pass(59 * 60_000);
    const start = (order) => rig.request("POST", "/v1/runs", { flow: "f", input: { order } });
    await Promise.all([rig.post({ order: 1, n: 2 }), start(1), start(2), rig.post({ order: 2, n: 2 })]);
    await rig.clock.rest();
    expect((await rig.runs("f")).map(({ output }) => output)).toEqual([{ got: [1, 2] }, { got: [1, 2] }]);
    await rig.minutes(1);
    expect((await rig.record("f/hook")).at(-1)).toMatchObject({ outcome: "expired", key: "3", canFireAgain: true });
  });

  test.each([
    ["a hold", "", "/v1/hold"],
    ["a lock", "lock: one", undefined],
    ["a rate", "rate: { name: one, limit: 1, per: 1m }", undefined],
  ])("reaches a run that waits for %s", async (_, more, hold) => {
    const rig = await openHooked();
    await rig.apply("f", `${more}${flow()}`);
    if (hold) await rig.request("POST", hold, {});
    await rig.post({ order: 2, n: 1 });
    const runs = [await rig.start("f", { order: 1 }), await rig.start("f", { order: 2 })];
    for (const body of [
      [2, 2],
      [1, 3],
      [1, 4],
    ])
      expect((await rig.post({ order: body[0], n: body[1] })).outcome).toBe("signaled");
    if (hold) await rig.request("POST", "/v1/release", {});
    await rig.minutes(2);
    expect(await Promise.all(runs.map((run) => outputOf(rig, run)))).toEqual([{ got: [3, 4] }, { got: [1, 2] }]);
  });

  test("expires after keep, and is deleted with its id in the end", async () => {
    const clock = new SteppedClock();
    const db = join(tempFolder(), "baton.db");
    const rig = await openHooked({ db, clock });
    await rig.apply("f", flow(", keep: 1m"));
    await rig.post({ order: 1, n: 1 }, "1");
    await rig.minutes(1);
    await rig.start("f", { order: 1 });
    expect(await rig.told()).toEqual(["expired 1"]);
    await rig.close();
    const later = await openHooked({ db, clock: clockAt(clock.now() + 31 * 86_400_000) });
    await later.clock.rest();
    expect(await later.record("f/hook")).toMatchObject([{ canFireAgain: false }]);
    expect(await later.post({ order: 1, n: 1 }, "1")).toMatchObject({ outcome: "signaled" });
  });
});

describe("after several flows", () => {
  const step = (trigger) =>
    `triggers: { go: ${trigger} }\ntasks: { a: { set: { a: 1 } } }\noutputs: { time: "\${{ run.time }}" }`;
  const BATCH = 'inputs: { n: {} }\ntasks: { a: { set: { a: 1 } } }\noutputs: { n: "${{ inputs.n }}" }';

  test("matches by the first run's date, over hops and calls, past midnight and under backfills", async () => {
    const rig = await openHooked({ clock: clockAt(Date.parse("2030-01-01T23:58:30Z")) });
    await rig.apply("root", 'triggers: { go: { schedule: "59 23 * * *" } }\ntasks: { slow: { delay: 2m } }');
    await rig.apply("hop", step("{ workflow: { after: root } }"));
    await rig.apply("a", step("{ workflow: { after: hop } }"));
    const east = '{ cron: "0 0 1 1 *", zone: Asia/Tokyo }';
    await rig.apply("caller", `triggers: { go: { schedule: ${east} } }\ntasks: { b: { call: b } }`);
    await rig.apply("b", step("{ workflow: {} }"));
    await rig.apply("f", `triggers: { both: { workflow: { after: [a, b] } } }\n${SHOWING}`);
    const backfill = (flow, from) =>
      rig.request("POST", `/v1/triggers/${flow}/go/backfill`, { from }).then(() => rig.minutes(3));
    await rig.minutes(3);
    await backfill("caller", "2029-01-01");
    const { pending } = await rig.get("/v1/triggers/f/both");
    expect(pending.map(({ key, missing }) => [key, missing])).toEqual([
      ["2030-01-01", ["b"]],
      ["2029-01-01", ["a"]],
    ]);
    await backfill("caller", "2030-01-01");
    await backfill("root", "2030-01-01");
    const [fired, a, b] = await Promise.all(["f", "a", "b"].map(rig.runs));
    const seen = fired.map(({ output: { fired } }) => [fired.date, fired.runs.a.id, fired.runs.b.id]);
    expect(seen).toEqual([
      ["2030-01-01", a[0].id, b[1].id],
      ["2030-01-01", a[1].id, b[1].id],
    ]);
    expect((await rig.get(`/v1/runs/${fired[0].id}/why`)).summary).toContain(`after a (run ${a[0].id}) and b`);
    for (const { id } of [a[0], b[1]])
      await rig.request("POST", `/v1/runs/${id}/rerun`, {}).then(() => rig.clock.rest());
    expect((await rig.runs("f")).map(({ output }) => output.fired.date)).toEqual(Array(4).fill("2030-01-01"));
    expect((await rig.get("/v1/triggers/f/both")).pendingCount).toBe(1);
  });

  test("matches by an expression, asks if about all the runs, and forgets an erased one", async () => {
    const rig = await openHooked();
    for (const name of ["a", "b"]) await rig.apply(name, BATCH);
    const trigger = '{ workflow: { after: [a, b], match: trigger.run.input.n }, if: "trigger.runs.a.output.n < 2" }';
    await rig.apply("f", `triggers: { both: ${trigger} }\n${SHOWING}`);
    await Promise.all([1, 2].flatMap((n) => ["a", "b"].map((flow) => rig.start(flow, { n }))));
    const outcomes = (await rig.record("f/both")).map(({ key, outcome }) => `${key} ${outcome}`);
    expect(outcomes.sort()).toEqual(["1 kept", "1 started", "2 kept", "2 skipped"]);
    expect((await rig.runs("f")).map(({ output }) => output.fired.match)).toEqual(["1"]);
    const { id } = await rig.start("a", { n: "private" });
    expect((await rig.request("POST", `/v1/runs/${id}/erase`, {})).status).toBe(200);
    await rig.minutes(1);
    expect(JSON.stringify(await rig.get("/v1/triggers/f/both"))).not.toContain("private");
  });

  async function following(flows, options = {}) {
    const rig = await openHooked(options);
    for (const name of flows) await rig.apply(name, `key: "\${{ inputs.n }}"\n${BATCH}`);
    await rig.apply("f", `triggers: { t: { workflow: { after: [${flows}], match: trigger.run.key } } }\n${SHOWING}`);
    return rig;
  }
  const pendingOf = async (rig) =>
    (await rig.get("/v1/triggers/f/t")).pending.map(({ key, missing }) => [key, missing]);

  test("still counts the other runs when one is erased, and those that end while it is disabled", async () => {
    const rig = await following(["a", "b", "c"]);
    const [a, b] = [await rig.start("a", { n: 1 }), await rig.start("b", { n: 1 })];
    expect(await pendingOf(rig)).toEqual([["1", ["c"]]]);
    await rig.request("POST", `/v1/runs/${a.id}/erase`, {});
    await rig.minutes(1);
    expect(await pendingOf(rig)).toEqual([["1", ["a", "c"]]]);
    await rig.request("POST", "/v1/triggers/f/t/disable", {});
    await rig.start("c", { n: 1 });
    await rig.request("POST", "/v1/triggers/f/t/enable", {});
    await rig.start("a", { n: 1 });
    expect([await pendingOf(rig), await rig.runs("f")]).toMatchObject([
      [],
      [{ output: { fired: { runs: { b: { id: b.id } } } } }],
    ]);
  });

  test("counts a run for as long as it is stored", async () => {
    const db = join(tempFolder(), "baton.db");
    const rig = await following(["a", "b"], { db });
    await rig.start("a", { n: "waited" });
    for (const flow of ["a", "b"]) await rig.start(flow, { n: "fired" });
    await rig.close();
    const later = await openHooked({ db, clock: clockAt(rig.clock.now() + 400 * 86_400_000) });
    await later.clock.pass(3_600_000);
    expect(await pendingOf(later)).toEqual([]);
    for (const n of ["waited", "fired"]) await later.start("b", { n });
    expect((await later.runs("f")).map(({ output }) => output.fired.match).sort()).toEqual([
      "fired",
      "fired",
      "waited",
    ]);
  });

  test("counts a failure once it is retried, for the date on which it was started, and can fire a skipped match again", async () => {
    const rig = await openHooked();
    await rig.apply("a", "tasks: { go: { signal: go, timeout: 1m } }");
    await rig.apply("b", BATCH);
    await rig.apply("f", "key: one\ntriggers: { t: { workflow: { after: [a, b] } } }\ntasks: { w: { delay: 1m } }");
    const a = await rig.start("a");
    await rig.start("b", { n: 1 });
    await rig.clock.pass(25 * 3_600_000);
    expect(await pendingOf(rig)).toEqual([["2030-01-01", ["a"]]]);
    await rig.request("POST", "/v1/runs", { flow: "f", trigger: "t" });
    await rig.request("POST", `/v1/runs/${a.id}/retry`, {});
    await rig.request("POST", `/v1/runs/${a.id}/signal`, { name: "go" });
    await rig.minutes(2);
    const { entry, ...skipped } = (await rig.record("f/t")).at(-1);
    expect(skipped).toMatchObject({ outcome: "skipped", key: "2030-01-01", canFireAgain: true });
    expect((await rig.request("POST", "/v1/triggers/f/t/fire", { entry })).body.outcome).toBe("started");
  });
});

test.each([
  [`{ ${HOOK}, if: "\${{ true }}" }`, "already JavaScript"],
  [`{ ${HOOK}, if: tasks.a.output }`, 'not "tasks"'],
  [`{ ${HOOK}, debounce: { wait: 1s, key: "\${{ trigger.bdy }}" } }`, '"body"'],
  [`{ ${HOOK}, debounce: { wait: 1s, key: trigger.body.k } }`, "same text for every event"],
  [`{ ${HOOK}, debounce: { key: a } }`, 'needs "wait"'],
  [`{ ${HOOK}, signal: { name: a, key: b } }`, 'Give the flow a "key"'],
  ['{ schedule: "@daily", if: "true" }', '"if"'],
  ["{ workflow: {}, debounce: 1s }", "a call fires this one"],
  ["{ workflow: { after: a, match: trigger.date } }", "a list of flows"],
  ["{ workflow: { after: [a, a] } }", "has a already"],
  ["{ workflow: { after: [a, b], match: trigger.run. } }", "Invalid JavaScript"],
])("checking refuses %s", (trigger, message) => {
  expect(problemsOf(`triggers: { manual: { manual: {} }, t: ${trigger} }\n${SHOWING}`)[0]?.message).toContain(message);
});
