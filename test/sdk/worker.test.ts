import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { conductorApi, simple } from "../conductor/api.ts";
import { startProcess } from "../support/cli.ts";
import { startServer } from "../support/server.ts";

const WORKER = fileURLToPath(new URL("worker.js", import.meta.url));
const FLOW = `
inputs: { name: { type: string } }
tasks:
  greet: { worker: { queue: greet, input: { name: "\${{ inputs.name }}" } } }
outputs:
  text: \${{ tasks.greet.output.text }}
`;

function startWorker({ url, cwd }, env = {}) {
  const keyless = { CONDUCTOR_AUTH_KEY: "", CONDUCTOR_AUTH_SECRET: "" };
  return startProcess(process.execPath, [WORKER], { cwd, env: { CONDUCTOR_SERVER_URL: url, ...keyless, ...env } });
}

const ended = async (server, id) => (await server.request("GET", `/v1/runs/${id}?waitMs=30000`)).body;

test("the SDK's worker completes a Conductor workflow with no key", async () => {
  const server = await startServer();
  const api = conductorApi(server.request);
  await api.defineTasks({ name: "greet", retryDelaySeconds: 0 });
  const first = simple("greet", { inputParameters: { name: "${workflow.input.name}" } });
  const again = simple("greet", {
    taskReferenceName: "again",
    inputParameters: { name: "${greet.output.text}", failOnce: true },
  });
  const id = await api.run([first, again], { input: { name: "世界 😀" } });
  startWorker(server);
  await ended(server, id);

  expect(await api.outline(id)).toBe("COMPLETED greet:COMPLETED again:FAILED again:COMPLETED");
  const { output, tasks } = await api.workflow(id);
  expect([output, tasks[1].reasonForIncompletion]).toEqual([{ text: "Hello, Hello, 世界 😀" }, "Not yet"]);
  expect(await api.call("GET", `/tasks/${tasks[0].taskId}/log`)).toMatchObject([{ log: "Greeting 世界 😀" }]);
});

test("it serves a flow's worker task only with a key, which it trades for a token", async () => {
  const server = await startServer();
  await server.request("POST", "/v1/flows", { file: "hello.yaml", source: FLOW });
  const { id } = (await server.request("POST", "/v1/runs", { flow: "hello", input: { name: "flow" } })).body;

  // This task is the younger on the same queue, so a worker that could see both would take the flow's first.
  const open = await conductorApi(server.request).run(["greet"]);
  startWorker(server);
  expect((await ended(server, open)).status).toBe("succeeded");
  expect((await server.request("GET", `/v1/runs/${id}`)).body.attempts).toMatchObject([{ status: "queued" }]);

  startWorker(server, { CONDUCTOR_AUTH_KEY: "admin", CONDUCTOR_AUTH_SECRET: server.key });
  expect(await ended(server, id)).toMatchObject({ status: "succeeded", output: { text: "Hello, flow" } });
});
