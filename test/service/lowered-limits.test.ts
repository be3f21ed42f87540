import { join } from "node:path";
import { expect, test } from "vitest";
import { openApp } from "../support/app.ts";
import { tempFolder } from "../support/folder.ts";

const FLOW = `
lock: only
description: ${"long ".repeat(400)}
tasks:
  wait: { signal: go }
  outer: { group: { tasks: { inner: { group: { tasks: { last: { set: { n: "\${{ 1 + 1 }}" } } } } } } } }`;

test.each([{ tasks: 2 }, { symbols: 10 }, { nesting: 1 }, { payloadBytes: 1000 }, { jsonDepth: 4 }])(
  "under %j, what was saved before goes on, can be canceled, and cannot be saved again",
  async (limits) => {
    const db = join(tempFolder(), "baton.db");
    const before = await openApp({ db });
    await before.request("POST", "/v1/flows", { file: "job.yaml", source: FLOW });
    const start = async ({ request }) => (await request("POST", "/v1/runs", { flow: "job" })).body.id;
    const [first, second] = [await start(before), await start(before)];
    await before.close();

    const after = await openApp({ db, limits });
    const { request } = after;
    expect((await request("POST", `/v1/runs/${first}/cancel`, {})).body.status).toBe("canceled");
    for (const id of [second, await start(after)]) {
      await request("POST", `/v1/runs/${id}/signal`, { name: "go" });
      expect((await request("GET", `/v1/runs/${id}?waitMs=1000`)).body.status).toBe("succeeded");
    }
    expect((await request("POST", "/v1/flows", { file: "job.yaml", source: FLOW })).text).toContain("over the limit");
  },
);

test("a dynamic fork that is under way goes on under a lower fan-out", async () => {
  const db = join(tempFolder(), "baton.db");
  const before = await openApp({ db });
  const inputParameters = { forkTaskName: "q", forkTaskInputs: [{}, {}, {}] };
  const tasks = [
    { name: "fork", taskReferenceName: "fork", type: "FORK_JOIN_DYNAMIC", inputParameters },
    { name: "join", taskReferenceName: "join", type: "JOIN" },
  ];
  const { text: id } = await before.request("POST", "/api/workflow", { name: "w", workflowDef: { name: "w", tasks } });
  await before.close();

  const { request } = await openApp({ db, limits: { fanOut: 2, tasks: 1 } });
  for (const { taskId } of (await request("GET", "/api/tasks/poll/batch/q?timeout=0&count=9")).body)
    await request("POST", "/api/tasks", { taskId, workflowInstanceId: id, status: "COMPLETED" });
  expect((await request("GET", `/api/workflow/${id}`)).body.status).toBe("COMPLETED");
});
