import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { atOnce } from "../../src/expressions/slices.ts";
import { loadFlow } from "../../src/flow/compile/load.ts";
import { Timetable } from "../../src/triggers/timetable.ts";
import { problemsOf } from "../flow/problems.ts";
import { tempFolder } from "../support/folder.ts";
import { ENDLESS, INSTANT, MINUTE, openRig } from "./rig.ts";

const flowWith = (schedule, rest = INSTANT) => `triggers: { tick: { schedule: ${schedule} } }\n${rest}`;
const everyMinute = (more = "", rest = INSTANT) => flowWith(`{ cron: "* * * * *", ${more} }`, rest);

function times(schedule, from, count, until?) {
  const { flow, problems } = loadFlow(flowWith(schedule), { file: "f.yaml", limits: DEFAULT_LIMITS });
  expect(problems).toEqual([]);
  const found = atOnce(
    new Timetable(flow.triggers.tick.schedule).upcoming(Date.parse(from), count, until && Date.parse(until)),
  );
  return found.map((atMs) => new Date(atMs).toJSON().slice(0, 16));
}

describe("daylight saving", () => {
  const newYork = (cron) => `{ cron: "${cron}", zone: America/New_York }`;

  test("a time that is missing fires once, as the gap ends", () => {
    expect(times(newYork("30 2 * * *"), "2027-03-14", 2)).toEqual(["2027-03-14T07:00", "2027-03-15T06:30"]);
  });

  test("a time that comes twice fires once, and an interval keeps its pace", () => {
    expect(times(newYork("30 1 * * *"), "2027-11-07", 2)).toEqual(["2027-11-07T05:30", "2027-11-08T06:30"]);
    expect(times(newYork("*/15 * * * *"), "2027-11-07T03:59Z", 200, "2027-11-08T04:59Z")).toHaveLength(100);
  });

  test("the server fires once in the night when the clocks go back", async () => {
    const rig = await openRig();
    await rig.clock.pass(Date.parse("2030-11-03T05:00Z") - rig.clock.now());
    await rig.apply("f", flowWith(newYork("30 1 * * *")));
    for (let step = 0; step < 8; step++) await rig.clock.pass(15 * MINUTE);
    expect((await rig.runs("f")).map(({ output }) => output.time)).toEqual(["2030-11-03T05:30:00.000Z"]);
  });
});

test("lists, bounds and exclusions go by the schedule's zone", () => {
  const schedule = `{ cron: ["30 0 * * *", "0 30 0 * * *"], zone: Asia/Tokyo, from: 2030-01-02, until: 2030-01-08,
    except: [2030-01-03, "* * * * SAT,SUN"] }`;
  expect(times(schedule, "2029-01-01", 9).map((time) => time.slice(8))).toEqual(
    ["01", "03", "06", "07"].map((day) => `${day}T15:30`),
  );
  expect(times('{ cron: "* * * * * *", except: [2030-01-01..2030-03-01] }', "2030-01-01", 1)).toEqual([
    "2030-03-02T00:00",
  ]);
  expect(times('"0 0 29 2 *"', "2030-01-01", 1)).toEqual(["2032-02-29T00:00"]);
});

test.each([
  ['"0 0 30 2 *"', "never fires"],
  ['"61 * * * *"', "is not a cron line"],
  ['"02:30"', "is written 30 2"],
  ['{ cron: "@daily", zone: Berlin }', 'Did you mean "Europe/Berlin"'],
  ['{ cron: "@daily", from: 2030-02-30 }', "must be a real date"],
  ['{ cron: "@daily", from: 2030-02-02, until: 2030-02-01 }', 'before "from"'],
  ['{ cron: "@daily", except: [holidays] }', 'Unknown calendar "holidays"'],
  ['{ cron: "@daily", except: [01/02/2030] }', "is ambiguous"],
  ['{ cron: "@daily", except: [2030-02-30] }', "no such day"],
  ['{ cron: "@daily", overlap: queue }', "one of wait, skip"],
])("%s is refused", (schedule, cause) => {
  expect(problemsOf(flowWith(schedule)).map(({ message }) => message)).toEqual([expect.stringContaining(cause)]);
});

describe("after an outage and two restarts", () => {
  async function outage(source, downMs) {
    const db = join(tempFolder(), "baton.db");
    let rig = await openRig({ db });
    await rig.apply("f", source);
    await rig.close();
    await rig.clock.pass(downMs);
    for (const isLast of [false, true]) {
      rig = await openRig({ db, clock: rig.clock });
      await rig.clock.rest();
      if (!isLast) await rig.close();
    }
    return rig;
  }

  test.each([
    ["none", []],
    ["latest", ["05"]],
    ["all", ["01", "02", "03", "04", "05"]],
  ])("catch_up: %s", async (policy, hours) => {
    const rig = await outage(flowWith(`{ cron: "@hourly", catch_up: ${policy} }`), 330 * MINUTE);
    expect((await rig.runs("f")).map(({ output }) => output.time.slice(11, 13)).sort()).toEqual(hours);
    const skips = (await rig.record("f/tick")).filter(({ outcome }) => outcome === "skipped");
    expect(skips.map(({ reason }) => reason)).toEqual(
      Array(5 - hours.length).fill(`Missed, and catch_up is ${policy}`),
    );
  });

  test("the last time still fires if it is under five minutes late", async () => {
    const rig = await outage(everyMinute(), 3.5 * MINUTE);
    expect(await rig.outcomes("f/tick")).toEqual(["00:01 skipped", "00:02 skipped", "00:03 started"]);
  });

  test("a year of missed seconds shares one entry", async () => {
    const rig = await outage(flowWith('"* * * * * *"'), 365 * 1440 * MINUTE);
    const record = await rig.record("f/tick");
    expect([record.length, record[0].due, record.at(-1).due, record.at(-1).outcome]).toEqual([
      101,
      "2030-01-01T00:00:01.000Z",
      "2031-01-01T00:00:00.000Z",
      "started",
    ]);
  });
});

test("enabling replays nothing, and a new version leaves a trigger disabled", async () => {
  const rig = await openRig();
  await rig.apply("f", everyMinute());
  await rig.minutes(1);
  await rig.request("POST", "/v1/triggers/f/tick/disable");
  await rig.apply("f", everyMinute("overlap: skip"));
  await rig.minutes(5);
  expect((await rig.request("POST", "/v1/triggers/f/tick/enable")).body.next[0]).toBe("2030-01-01T00:07:00.000Z");
  await rig.minutes(1);
  expect(await rig.outcomes("f/tick")).toEqual(["00:01 started", "00:07 started"]);
});

test("a flow saved five times fires once, from its last version, and not after its trigger is gone", async () => {
  const rig = await openRig();
  for (let version = 1; version <= 5; version++) await rig.apply("f", `${everyMinute()}\ndescription: v${version}`);
  await rig.minutes(2);
  await rig.apply("f", INSTANT);
  await rig.minutes(2);
  expect((await rig.runs("f")).map(({ version }) => version)).toEqual([5, 5]);
  expect(await rig.get("/v1/triggers")).toEqual([]);
});

test("a broken stored schedule neither spins nor holds up others", async () => {
  const rig = await openRig();
  for (const name of ["bad", "good"]) await rig.apply(name, everyMinute());
  await rig.needs.store.transaction(async ({ triggers }) => {
    const [row] = await triggers.list({ owner: "bad" });
    row.schedule.lines[0].cron = "nonsense";
    await triggers.write([{ row, firings: [] }]);
  });
  await rig.minutes(3);
  expect(await rig.runs("good")).toHaveLength(3);
  expect(rig.errors.splice(0).map(String)).toEqual([expect.stringContaining("is broken")]);
  expect((await rig.get("/v1/triggers"))[0].problem).toContain("The stored schedule is broken");
});

describe("overlap", () => {
  async function threeMinutes(overlap) {
    const rig = await openRig();
    await rig.apply("f", everyMinute(`overlap: ${overlap}`, ENDLESS));
    await rig.minutes(3);
    return rig;
  }

  test("wait holds one time, and starts it as the run ends", async () => {
    const rig = await threeMinutes("wait");
    await rig.cancel((await rig.runs("f"))[0]);
    expect(await rig.outcomes("f/tick")).toEqual(["00:01 started", "00:03 skipped", "00:02 started"]);
  });

  test.each([
    ["skip", ["running"]],
    ["cancel", ["canceled", "canceled", "running"]],
    ["allow", ["running", "running", "running"]],
  ])("%s", async (overlap, statuses) => {
    expect((await (await threeMinutes(overlap)).runs("f")).map(({ status }) => status)).toEqual(statuses);
  });
});

test("a calendar's day is recorded as skipped, and inputs are worked out from the due time", async () => {
  const rig = await openRig();
  const source = `calendars: { bank: bank.ics }
inputs: { day: { type: string } }
triggers:
  tick:
    schedule: { cron: "0 1 * * *", zone: Asia/Tokyo, except: bank }
    input: { day: "\${{ calendars.bank.addBusinessDays(trigger.date, -1) }}" }
${INSTANT}`;
  await rig.apply("f", source, { bank: ["2030-01-02"] });
  for (const hours of [16, 24]) await rig.clock.pass(hours * 60 * MINUTE);
  expect((await rig.record("f/tick")).map(({ reason }) => reason)).toEqual(["The calendar bank has this day", null]);
  expect((await rig.runs("f")).map(({ input }) => input)).toEqual([{ day: "2030-01-01" }]);
});

describe("backfill", () => {
  const fill = async (rig, body) => {
    const answer = await rig.request("POST", "/v1/triggers/f/tick/backfill", body);
    await rig.clock.rest();
    return answer;
  };

  test("runs each time once, one after another", async () => {
    const rig = await openRig();
    await rig.apply("f", flowWith('{ cron: "@daily", except: 2029-12-02 }', ENDLESS));
    const range = { from: "2029-12-01", to: "2029-12-03" };
    expect((await fill(rig, range)).body.times).toEqual(["2029-12-01T00:00:00.000Z", "2029-12-03T00:00:00.000Z"]);
    for (const dryRun of [true, false]) expect((await fill(rig, { ...range, dryRun })).body.times).toEqual([]);
    expect(await rig.runs("f")).toHaveLength(1);
    await rig.cancel((await rig.runs("f"))[0]);
    expect(await rig.runs("f")).toHaveLength(2);
  });

  test.each(["wait", "skip", "cancel"])("lets the schedule's own times go first, with overlap: %s", async (overlap) => {
    const rig = await openRig();
    await rig.apply("f", everyMinute(`overlap: ${overlap}`, ENDLESS));
    await fill(rig, { from: "2029-12-31T10:00", to: "2029-12-31T10:01" });
    await rig.minutes(3);
    const going = async () => (await rig.runs("f")).filter(({ status }) => status === "running");
    for (let ended = 0; ended < 5; ended++) {
      const runs = await going();
      expect(runs).toHaveLength(1);
      await rig.cancel(runs[0]);
    }
    expect(await rig.outcomes("f/tick")).toEqual(
      ["10:00", "00:01", "00:02", "00:03", "10:01"].map((time) => `${time} started`),
    );
  });

  test("can leave out the times that succeeded", async () => {
    const rig = await openRig();
    const failing = `tasks: { a: { set: { a: 1 } }, b: { fail: no } }
edges: [{ from: a, if: "trigger.date === '2029-12-02'", to: b }]`;
    await rig.apply("f", flowWith('"@daily"', failing));
    const counts = [];
    for (const skipSucceeded of [false, true])
      for (const dryRun of [true, false])
        counts.push(
          (await fill(rig, { from: "2029-12-01", to: "2029-12-02", skipSucceeded, dryRun })).body.times.length,
        );
    expect(counts).toEqual([2, 2, 1, 1]);
    expect((await rig.record("f/tick")).map(({ outcome }) => outcome).join()).toBe("started,started,skipped,started");
  });

  test.each([
    [{ from: "2029-02-30" }, "not a real date"],
    [{ from: "2029-02-02", to: "2029-02-01" }, "before it begins"],
    [{ from: "2031-01-01" }, "yet to come"],
    [{ from: "2000-01-01", to: "2029-01-01" }, "at most 1000"],
  ])("refuses %j", async (body, cause) => {
    const rig = await openRig();
    await rig.apply("f", flowWith('"@daily"'));
    expect(await fill(rig, body)).toMatchObject({ status: 400, text: expect.stringContaining(cause) });
  });
});

test("the record keeps its last 1,000 entries", async () => {
  const rig = await openRig();
  await rig.apply("f", everyMinute("catch_up: all, except: '* * * * *'"));
  for (let times = 0; times < 2; times++) await rig.clock.pass(600 * MINUTE);
  const [{ id }] = await rig.needs.store.triggers.list({});
  const kept = await rig.needs.store.triggers.firings([id], 5000);
  expect([kept.length, kept[0].n]).toEqual([1000, 1200]);
});
