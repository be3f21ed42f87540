import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, startAgent, startFlow, until } from "../agent/rig.ts";
import { conductorApi } from "../conductor/api.ts";
import { startServer } from "../support/server.ts";

test("a server that is stopping takes results and hands out nothing, and its health says that it is leaving", async () => {
  const server = await startServer({ args: ["--drain", "1m"] });
  const api = conductorApi(server.request);
  const agent = await startAgent(server, "one");
  const waiting = (folder) => `run: 'echo begun; ${until(join(folder, "go"))}'`;
  const own = await startFlow(server, `tasks: { a: { ${waiting(server.cwd)} } }`, "own");
  const remote = await startFlow(
    server,
    `tasks: { a: { ${waiting(agent.cwd)}, agent: one }, b: { run: "true", agent: one } }`,
    "remote",
  );
  const workers = await startFlow(server, "tasks: { a: { worker: q }, b: { worker: q } }", "workers");
  const [task] = await Promise.all([api.poll("q"), own.logged(/begun/), remote.logged(/begun/)]);

  const ended = server.kill("SIGTERM");
  await eventually(async () => (await server.request("GET", "/health")).status === 503);
  expect((await server.request("GET", "/health")).text).toContain("The server is stopping");
  expect((await server.request("POST", `/v1/attempts/${task.taskId}/hold`, { claim: 1, waitMs: 1 })).body).toEqual({
    taken: null,
  });
  expect([await api.updateV2(task, "COMPLETED"), await api.poll("q", { timeout: 100 })]).toEqual([
    undefined,
    undefined,
  ]);
  writeFileSync(join(agent.cwd, "go"), "");
  await eventually(async () => (await remote.get()).attempts.length === 2);
  for (const run of [workers, remote])
    expect((await run.get()).attempts.map(({ status }) => status)).toEqual(["succeeded", "queued"]);

  writeFileSync(join(server.cwd, "go"), "");
  expect((await ended).code).toBe(0);
  await server.restart();
  expect((await server.request("GET", `/v1/runs/${own.id}`)).body.status).toBe("succeeded");
});
