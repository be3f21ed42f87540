import { expect, test } from "vitest";
import { Client } from "../../../src/cli/client.ts";
import { assess, titleOf } from "../../../src/conductor/import/assess.ts";
import { transfer } from "../../../src/conductor/import/transfer.ts";
import { DEFAULT_LIMITS, type Limits } from "../../../src/expressions/limits.ts";
import { listen } from "../../../src/server/server.ts";
import { openGuarded } from "../../access/rig.ts";
import { handler, schedule, task, workflow } from "./definitions.ts";

const INVENTORY = {
  task: [{ name: "job", retryCount: 1 }],
  workflow: [workflow("w")],
  handler: [handler("h", "conductor:w:done", "w")],
  schedule: [schedule("s", "w")],
};
const CHANGED = {
  task: [{ name: "job", retryCount: 2 }],
  workflow: INVENTORY.workflow,
  handler: [handler("h", "conductor:w:other", "w")],
  schedule: [schedule("s", "w", { zoneId: "Europe/Berlin" })],
};

async function openTarget(options: { approvesDefinitions?: boolean; limits?: Partial<Limits> } = {}) {
  const server = await openGuarded({ hasScheduler: true, ...options });
  const client = new Client({ server: await listen(server.app, "127.0.0.1", 0) }, server.key);
  async function results(inventory = INVENTORY, how = {}) {
    server.clock.advance(1000);
    const done = await transfer(assess(inventory, DEFAULT_LIMITS), client, how);
    return Array.from(done, ([item, result]) => ({ title: titleOf(item), ...result }));
  }
  const actions = async (inventory = INVENTORY, how = {}) =>
    (await results(inventory, how)).map(({ action }) => action).join(" ");
  const read = async (path) => (await server.request("GET", `/api${path}`)).body;
  return { ...server, results, actions, read };
}

test("a dry run writes nothing, a schedule is never saved running, and a second import writes nothing", async () => {
  const { actions, audit, read } = await openTarget();
  expect(await actions(INVENTORY, { dryRun: true })).toBe("created created created created");
  expect(await audit()).toEqual([]);
  expect(await actions()).toBe("created created created created");
  const written = await audit();
  expect(written.map((line) => line.split(" ")[1])).toEqual([
    "task.save",
    "workflow.save",
    "handler.save",
    "schedule.save",
  ]);
  expect(await read("/scheduler/schedules/s")).toMatchObject({ paused: true });
  expect(await read("/event")).toMatchObject([{ active: true }]);
  expect(await actions(INVENTORY, { overwrite: true })).toBe("unchanged unchanged unchanged unchanged");
  expect(await audit()).toEqual(written);
});

test("what an operator has switched stays so, even with --overwrite", async () => {
  const { actions, results, request, read } = await openTarget();
  await actions();
  await request("PUT", "/api/scheduler/schedules/s/resume");
  await request("PUT", "/api/event", { ...INVENTORY.handler[0], active: false });
  expect((await results()).slice(2)).toMatchObject([
    { action: "unchanged", note: "It is active only on Conductor" },
    { action: "unchanged", firesTwice: true },
  ]);
  const firesTwice = async (rest) => (await results({ schedule: [schedule("s", "w", rest)] }))[0].firesTwice;
  expect(await firesTwice({ zoneId: "Europe/Berlin" })).toBe(true);
  expect(await firesTwice({ zoneId: "Nowhere" })).toBe(true);
  expect(await firesTwice({ paused: true })).toBeUndefined();
  expect(await actions(CHANGED, { overwrite: true })).toBe("replaced unchanged replaced kept");
  expect(await read("/scheduler/schedules/s")).toMatchObject({ paused: false, zoneId: "UTC" });
  expect(await read("/event")).toMatchObject([{ active: false, event: "conductor:w:other" }]);
});

test("another form of a definition is replaced only when asked", async () => {
  const { actions, results, read } = await openTarget();
  await actions();
  expect((await results(CHANGED))[0]).toMatchObject({ action: "kept", note: expect.stringContaining("retryCount") });
  expect(await read("/metadata/taskdefs/job")).toMatchObject({ retryCount: 1 });
  expect(await actions(CHANGED, { overwrite: true })).toBe("replaced unchanged replaced replaced");
  expect(await read("/metadata/taskdefs/job")).toMatchObject({ retryCount: 2 });
  expect(await read("/scheduler/schedules/s")).toMatchObject({ paused: true, zoneId: "Europe/Berlin" });
});

test("what the server refuses is told with its cause, and stops no other", async () => {
  const { results, read } = await openTarget({ limits: { tasks: 1 } });
  expect(await results({ workflow: [workflow("long", [task("a"), task("b")]), workflow("short")] })).toMatchObject([
    { action: "refused", note: expect.stringContaining("tasks=1") },
    { action: "created" },
  ]);
  expect(await read("/metadata/workflow/names")).toEqual(["short"]);
});

test("where definitions need approval, each is submitted once", async () => {
  const { actions, results, request, as, read } = await openTarget({ approvesDefinitions: true });
  expect(await actions()).toBe("submitted submitted submitted created");
  const { body: waiting } = await request("GET", "/v1/submissions");
  const { id } = waiting.find(({ kind }) => kind === "task");
  expect((await results())[0]).toMatchObject({ action: "unchanged", note: expect.stringContaining(id) });
  expect(await actions(CHANGED)).toBe("kept unchanged kept kept");
  expect((await request("GET", "/v1/submissions")).body).toEqual(waiting);
  const approver = await as("approver", "author");
  for (const each of waiting) await approver("POST", `/v1/submissions/${each.id}/approve`, {});
  expect(await results()).toEqual(Array(4).fill({ title: expect.any(String), action: "unchanged" }));
  expect(await read("/metadata/workflow/names")).toEqual(["w"]);
});
