import { expect, test } from "vitest";
import { openConductor, simple } from "./api.ts";

const sent = { createdBy: "x", updatedBy: "y", createTime: 1, updateTime: 2 };
const audit = ({ createdBy, updatedBy, createTime, updateTime }) => ({ createdBy, updatedBy, createTime, updateTime });

test("a task definition's audit fields are the server's, and a POST makes them anew", async () => {
  const api = await openConductor();
  const start = api.clock.now();
  const stored = async () => audit(await api.call("GET", "/metadata/taskdefs/a"));
  await api.defineTasks({ name: "a", ...sent });
  await api.clock.pass(5);
  await api.call("PUT", "/metadata/taskdefs", { name: "a", ...sent });
  expect(await stored()).toEqual({ createdBy: "", updatedBy: "", createTime: start, updateTime: start + 5 });
  await api.defineTasks({ name: "a", ...sent });
  expect(await stored()).toEqual({ createdBy: "", createTime: start + 5, updateTime: 0 });
});

test("a workflow definition keeps the names it was sent, and a PUT counts as an update", async () => {
  const api = await openConductor();
  const now = api.clock.now();
  await api.call("POST", "/metadata/workflow", { name: "posted", tasks: [simple("a")], ...sent });
  await api.define(["a"], sent);
  expect((await api.call("GET", "/metadata/workflow")).map(audit)).toEqual([
    { ...sent, createTime: now },
    { ...sent, createTime: now, updateTime: now },
  ]);
});

test("a schema that does not compile is refused where it would be enforced, and only there", async () => {
  const api = await openConductor();
  const inputSchema = { type: "JSON", data: { type: "nonsense" } };
  const task = { name: "a", outputSchema: inputSchema, enforceSchema: true };
  const workflow = { name: "w", tasks: [simple("a")], inputSchema };
  const inline = { name: "w", tasks: [simple("a", { taskDefinition: task })] };
  for (const [route, body, path] of [
    ["taskdefs", [{ name: "fine" }, task], "outputSchema.data"],
    ["workflow", workflow, "inputSchema.data"],
    ["workflow/validate", inline, "tasks[a].taskDefinition.outputSchema.data"],
  ]) {
    const validationErrors = [{ path, message: expect.stringContaining("is not a valid JSON Schema") }];
    expect(await api.send("POST", `/metadata/${route}`, body)).toMatchObject({
      status: 400,
      body: { validationErrors },
    });
  }
  expect(await api.call("GET", "/metadata/taskdefs")).toEqual([]);
  await api.defineTasks({ ...task, enforceSchema: false });
  await api.define(["a"], {
    inputSchema: { ...inputSchema, type: "AVRO" },
    outputSchema: { data: { type: "object" } },
  });
});
