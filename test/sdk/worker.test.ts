import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { conductorApi, simple } from "../conductor/api.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";
import { manageSecrets } from "./secret-values.ts";
import { inNamespace, startWithoutKey, startWithPrinted } from "./variables.ts";

const WORKER = [process.execPath, fileURLToPath(new URL("worker.js", import.meta.url))];
const FLOW = `
inputs: { name: { type: string } }
tasks:
  greet: { worker: { queue: greet, input: { name: "\${{ inputs.name }}" } } }
outputs:
  text: \${{ tasks.greet.output.text }}
`;

const ended = async (server, id) => (await server.request("GET", `/v1/runs/${id}?waitMs=30000`)).body;

test("the SDK's worker completes a Conductor workflow with the printed variables", async () => {
  const server = await startServer({ cwd: join(tempFolder({ "it's here/.keep": "" }), "it's here") });
  const api = conductorApi(server.request);
  await api.defineTasks({ name: "greet", retryDelaySeconds: 0 });
  const first = simple("greet", { inputParameters: { name: "${workflow.input.name}" } });
  const again = simple("greet", {
    taskReferenceName: "again",
    inputParameters: { name: "${greet.output.text}", failOnce: true },
  });
  const id = await api.run([first, again], { input: { name: "世界 😀" } });
  await startWithPrinted(server, WORKER);
  await ended(server, id);

  expect(await api.outline(id)).toBe("COMPLETED greet:COMPLETED again:FAILED again:COMPLETED");
  const { output, tasks } = await api.workflow(id);
  expect([output, tasks[1].reasonForIncompletion]).toEqual([{ text: "Hello, Hello, 世界 😀" }, "Not yet"]);
  expect(await api.call("GET", `/tasks/${tasks[0].taskId}/log`)).toMatchObject([{ log: "Greeting 世界 😀" }]);
});

test.each(["its own", "Node's"])("the SDK sets, tests for, lists and deletes secrets with %s fetch", (whose) =>
  manageSecrets([process.execPath, fileURLToPath(new URL("secrets.js", import.meta.url)), whose]),
);

test("with --anonymous-conductor it needs no key for a workflow, and still one for a flow", async () => {
  const server = await startServer({ args: ["--anonymous-conductor"] });
  await server.request("POST", "/v1/flows", { file: "hello.yaml", source: FLOW });
  const { id } = (await server.request("POST", "/v1/runs", { flow: "hello", input: { name: "flow" } })).body;

  // This task is the younger on the same queue, so a worker that could see both would take the flow's first.
  const open = await conductorApi(server.request).run(["greet"]);
  startWithoutKey(server, WORKER);
  expect((await ended(server, open)).status).toBe("succeeded");
  expect((await server.request("GET", `/v1/runs/${id}`)).body.attempts).toMatchObject([{ status: "queued" }]);

  await startWithPrinted(server, WORKER);
  expect(await ended(server, id)).toMatchObject({ status: "succeeded", output: { text: "Hello, flow" } });
});

test("with a namespace's key it works there, and leaves the queue of that name in default alone", async () => {
  const server = await startServer();
  const [team, start] = await inNamespace(server);
  const other = await conductorApi(server.request).run(["greet"]);
  const own = await conductorApi(team.request).run(["greet"]);
  start(team, WORKER);
  expect((await ended(team, own)).status).toBe("succeeded");
  expect((await server.request("GET", `/v1/runs/${other}`)).body.attempts).toMatchObject([{ status: "queued" }]);
});
