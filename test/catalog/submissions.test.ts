import { expect, test } from "vitest";
import { openGuarded, workflow } from "../access/rig.ts";

const flow = (word) => `triggers: { hourly: { schedule: "0 * * * *" }, by_hand: { manual: {} } }
tasks: { rest: { delay: 1m } }
outputs: { word: ${word} }
`;

async function openApproving() {
  const server = await openGuarded({ approvesDefinitions: true, hasScheduler: true, anonymousConductor: true });
  const [writer, reader] = [await server.as("writer", "author"), await server.as("reader", "author")];
  const decide = (call, id, verdict = "approve") => call("POST", `/v1/submissions/${id}/${verdict}`);
  const waiting = async () => (await reader("GET", "/v1/submissions")).body;
  return { ...server, writer, reader, decide, waiting };
}

test("L1: a flow and its triggers run only once someone else has approved it", async () => {
  const { apply, start, request, writer, reader, decide, waiting, audit } = await openApproving();
  const { submission } = await apply("f", flow("one"), writer);
  expect([(await start("f")).status, (await request("GET", "/v1/triggers")).body]).toEqual([404, []]);
  expect((await decide(writer, submission)).body.message).toBe(
    "writer submitted this, so someone else must approve it.",
  );
  // Sending the same text under another name does not make the first author its approver.
  expect((await apply("f", flow("one"), reader)).submission).toBe(submission);
  expect((await decide(writer, submission)).status).toBe(403);
  await decide(reader, submission);
  expect([(await start("f")).version, await waiting()]).toEqual([1, []]);
  expect((await request("GET", "/v1/triggers")).body).toMatchObject([{ trigger: "hourly" }]);
  expect(await audit("action=flow")).toEqual([
    `writer flow.submit f ${submission}`,
    `reader flow.approve f ${submission} by writer`,
  ]);
});

test("L1, L2: the approved version runs until an edit is approved, and a run keeps its own", async () => {
  const { apply, start, request, writer, reader, decide, clock } = await openApproving();
  await decide(reader, (await apply("f", flow("one"), writer)).submission);
  const edit = await apply("f", flow("two"), writer);
  const before = await start("f");
  expect((await reader("GET", `/v1/submissions/${edit.submission}`)).body).toMatchObject({
    current: flow("one"),
    submitted: flow("two"),
  });
  await decide(reader, edit.submission);
  const after = await start("f");
  clock.advance(60_000);
  const outputOf = async ({ id }) => (await request("GET", `/v1/runs/${id}?waitMs=1000`)).body.output.word;
  expect([edit.version, await outputOf(before), await outputOf(after)]).toEqual([1, "one", "two"]);
});

test("what is approved is what was read: a later edit has another id", async () => {
  const { apply, start, writer, reader, decide, waiting } = await openApproving();
  const [read, swapped] = [await apply("f", flow("one"), writer), await apply("f", flow("two"), writer)];
  expect((await decide(reader, read.submission)).status).toBe(404);
  expect((await decide(writer, swapped.submission, "reject")).status).toBe(200);
  expect([await waiting(), (await start("f")).status]).toEqual([[], 404]);
});

test("applying the running version again withdraws the edit", async () => {
  const { apply, writer, reader, decide, waiting } = await openApproving();
  await decide(reader, (await apply("f", flow("one"), writer)).submission);
  await apply("f", flow("two"), writer);
  expect([await apply("f", flow("one"), writer), await waiting()]).toMatchObject([{ changed: false, version: 1 }, []]);
});

test.each([
  ["/api/metadata/workflow", "PUT", [workflow("w")], "/api/metadata/workflow/w"],
  ["/api/metadata/taskdefs", "POST", [{ name: "w", ownerEmail: "team@example.com" }], "/api/metadata/taskdefs/w"],
])("a definition sent to %s waits too, and needs a key", async (path, method, body, saved) => {
  const { request, writer, reader, decide, waiting, clock } = await openApproving();
  expect((await request(method, path, body, {})).status).toBe(401);
  expect([(await writer(method, path, body)).status, (await writer("GET", saved)).status]).toEqual([202, 404]);
  const [{ id }] = await waiting();
  expect((await reader("GET", `/v1/submissions/${id}`)).body.submitted).toContain('"name": "w"');
  await decide(reader, id);
  clock.advance(5);
  expect([(await writer("GET", saved)).status, (await writer(method, path, body)).status, await waiting()]).toEqual([
    200,
    200,
    [],
  ]);
});

test("a definition inside a start or a schedule is refused", async () => {
  const { request } = await openApproving();
  const start = { name: "w", workflowDef: workflow("w") };
  expect((await request("POST", "/api/workflow", start)).status).toBe(403);
  const schedule = { name: "s", cronExpression: "0 0 * * * ?", startWorkflowRequest: start };
  expect((await request("POST", "/api/scheduler/schedules", schedule)).status).toBe(403);
});

test("an author who is limited to flows decides only on those, whatever else has their names", async () => {
  const { as, writer, decide, waiting } = await openApproving();
  const limited = await as("limited", "author", { flows: ["w"] });
  await writer("PUT", "/api/metadata/workflow", [workflow("w"), workflow("other")]);
  await writer("POST", "/api/metadata/taskdefs", [{ name: "w", ownerEmail: "team@example.com" }]);
  expect((await limited("GET", "/v1/submissions")).body).toMatchObject([{ kind: "workflow", name: "w" }]);
  const statuses = {};
  for (const { id, kind, name } of await waiting()) statuses[`${kind} ${name}`] = (await decide(limited, id)).status;
  expect(statuses).toEqual({ "workflow w": 200, "workflow other": 404, "task w": 404 });
});
