import { basename, join } from "node:path";
import { expect, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { atOnce } from "../../src/expressions/slices.ts";
import { FileSearch } from "../../src/tasks/files/search.ts";
import { Timetable } from "../../src/triggers/timetable.ts";
import { problemsOf } from "../flow/problems.ts";
import { openApp } from "../support/app.ts";
import { tempFolder } from "../support/folder.ts";
import { INSTANT, openRig } from "./rig.ts";

test("a flow whose firings are held up does not hold up another's", async () => {
  const rig = await openRig();
  const triggers = (count) => Array.from({ length: count }, (_, i) => `  t${i}: { schedule: "* * * * *" }`).join("\n");
  await rig.apply("many", `${INSTANT}\ntriggers:\n${triggers(130)}`);
  await rig.apply("one", `${INSTANT}\ntriggers: { t: { schedule: "30 1 * * * *" } }`);
  const flows = rig.needs.definitions.dialect("flow");
  const fire = flows.fire.bind(flows);
  let release = () => {};
  const held = new Promise<void>((resolve) => (release = resolve));
  vi.spyOn(flows, "fire").mockImplementation(async (row, occasion) => {
    if (row.owner === "many") await held;
    return fire(row, occasion);
  });
  try {
    await rig.minutes(2);
    await expect.poll(() => rig.outcomes("one/t")).toEqual(["00:01 started"]);
    expect(await rig.runs("many")).toEqual([]);
  } finally {
    release();
  }
});

test("a walk along many lines asks only those that it has passed", () => {
  const lines = Array.from({ length: 60 }, (_, minute) => ({ cron: `${minute} * * * *`, zone: "UTC" }));
  const walk = () => new Timetable({ lines, except: [] }).upcoming(0, 100);
  expect(atOnce(walk())).toEqual(Array.from({ length: 100 }, (_, i) => (i + 1) * 60_000));
  expect([...walk()]).toHaveLength(60 + 99);
});

test("a Conductor schedule has a limit of cron lines too", async () => {
  const rig = await openRig();
  const cronSchedules = Array(5).fill({ cronExpression: `0 0 0 ${Array(201).fill("L-1")} * ?` });
  const schedule = { name: "s", cronSchedules, startWorkflowRequest: { name: "w" } };
  expect((await rig.request("POST", "/api/scheduler/schedules", schedule)).text).toContain("triggers=1000");
});

test("a pattern that would backtrack for years ends", async () => {
  const [long, stars] = ["a".repeat(200), "*a".repeat(20)];
  const folder = tempFolder({ [long]: "", [`${"a".repeat(20)}b`]: "" });
  const search = async (pattern) => {
    const { found } = await new FileSearch({ folder, pattern, stableMs: 0 }).run();
    return Object.fromEntries([...found].map(([path, { passedOver }]) => [basename(path), passedOver ?? "found"]));
  };
  expect(await search(`${stars}*b`)).toEqual({ [`${"a".repeat(20)}b`]: "found" });
  expect((await search(`${stars}*[bc]`))[long]).toContain("takes too long");
});

test("braces that stand for too many paths are refused, unless they are stored already", async () => {
  const flow = (count) => `${INSTANT}\ntriggers: { f: { file: "/${"{a/,b/}".repeat(count)}*" } }`;
  expect(problemsOf(flow(9))).toEqual([]);
  expect(problemsOf(flow(50))).toMatchObject([{ message: "The braces may stand for at most 1000 paths." }]);
  const folder = tempFolder({ "1000/a": "" });
  const pattern = `{${Array.from({ length: 1001 }, (_, n) => `${n}/a`)}}`;
  const { found } = await new FileSearch({ folder, pattern, stableMs: 0 }).run();
  expect([...found.keys()]).toEqual([join(folder, "1000/a")]);
});

test("one request saves many flows, up to a limit of their triggers", async () => {
  const { request } = await openApp({ limits: { ...DEFAULT_LIMITS, triggers: 5 } });
  const flows = Array.from({ length: 25 }, (_, i) => ({ file: `f${i}.yaml`, source: INSTANT }));
  const twice = {
    file: "two.yaml",
    source: `${INSTANT}\ntriggers: { t: { schedule: { cron: ["@daily", "@hourly"] } } }`,
  };
  for (const over of [
    [...flows, twice],
    [twice, ...flows.slice(1)],
  ])
    expect((await request("POST", "/v1/flows", over)).text).toContain("5 times the limit triggers=5");
  expect((await request("GET", "/v1/flows")).body).toEqual([]);
  expect((await request("POST", "/v1/flows", flows)).body).toHaveLength(25);
  expect((await request("POST", "/v1/runs", { flow: "f24" })).status).toBe(201);
});
