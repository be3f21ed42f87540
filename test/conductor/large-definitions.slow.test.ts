import { expect, test } from "vitest";
import { serve } from "../service/rig.ts";
import { openConductor, simple } from "./api.ts";

// With this in it, a definition is checked on another thread.
const description = "x".repeat(70_000);
const http = { name: "fetch", taskReferenceName: "fetch", type: "HTTP" };

test("a long definition is judged and stored as a short one is", async () => {
  const api = await openConductor();
  const both = async (path, bodyOf) => {
    const [short, long] = [
      await api.send("POST", path, bodyOf({})),
      await api.send("POST", path, bodyOf({ description })),
    ];
    expect([long.status, long.body]).toEqual([short.status, short.body]);
    return long.status;
  };
  const def = (more) => ({ name: more.description ? "long" : "short", tasks: [simple("a"), http], ...more });
  expect(await both("/metadata/workflow", def)).toBe(400);
  expect(await both("/workflow", (more) => ({ name: "w", priority: 100, workflowDef: def(more) }))).toBe(400);
  await api.call("POST", "/metadata/taskdefs", [{ name: "fetch", inputTemplate: { http_request: {} } }]);
  expect(await both("/metadata/workflow", def)).toBe(200);
  const short = await api.call("GET", "/metadata/workflow/short");
  expect(await api.call("GET", "/metadata/workflow/long")).toEqual({ ...short, name: "long", description });
  await api.call("POST", "/workflow", { name: "w", workflowDef: def({ description }) });
  expect(await api.poll("a")).toBeDefined();
});

test("a long list is saved whole, or not at all if one item is wrong or there are too many", async () => {
  const api = await openConductor();
  const defs = (length) => Array.from({ length }, (_, n) => ({ name: `t${n}` }));
  const save = (list) => api.send("POST", "/metadata/taskdefs", list);
  expect((await save([...defs(600), { name: "" }])).status).toBe(400);
  expect((await save(defs(5001))).body.message).toContain("more than 5000 definitions");
  expect(await api.call("GET", "/metadata/taskdefs")).toEqual([]);
  await save(defs(600));
  expect(await api.call("GET", "/metadata/taskdefs")).toHaveLength(600);
});

test("a long list with a conflict at its end saves nothing", async () => {
  const api = await openConductor();
  const actions = [{ action: "start_workflow", start_workflow: { name: "w" } }];
  const handlers = Array.from({ length: 600 }, (_, n) => ({ name: `h${n % 599}`, event: "conductor:e", actions }));
  expect((await api.send("POST", "/event", handlers)).status).toBe(409);
  expect(await api.call("GET", "/event")).toEqual([]);
});

test("a workflow whose tasks would copy too much of a task definition does not start", async () => {
  const api = await openConductor();
  await api.call("POST", "/metadata/taskdefs", [{ name: "a", description }]);
  const tasks = Array.from({ length: 700 }, (_, n) => ({ name: "a", taskReferenceName: `a${n}` }));
  const { status, body } = await api.send("POST", "/workflow", { name: "w", workflowDef: { name: "w", tasks } });
  expect([status, body.message]).toEqual([400, expect.stringContaining("4 times the limit payload-bytes")]);
});

test("that limit holds when either is saved, but not for what was stored without it", async () => {
  const api = await serve({});
  const save = async (path, body) => (await api.request("POST", `/api/metadata/${path}`, body)).status;
  const tasks = Array.from({ length: 610 }, (_, n) => ({ name: "a", taskReferenceName: `a${n}` }));
  expect([await save("taskdefs", [{ name: "a" }]), await save("workflow", { name: "w", tasks })]).toEqual([200, 200]);
  expect(await save("taskdefs", [{ name: "a", description }])).toBe(400);

  const { catalog } = api.needs;
  const entry = catalog.get("conductor-task", "a");
  const body = JSON.stringify({ ...JSON.parse(entry.body), description });
  await catalog.edit((editor) => editor.put({ ...entry, body }));
  expect(await save("workflow", { name: "new", tasks })).toBe(400);
  expect(await save("workflow?overwrite=true", { name: "w", tasks })).toBe(200);
  expect(await save("taskdefs", [{ name: "a", description }])).toBe(200);
  expect((await api.request("POST", "/api/workflow", { name: "w" })).status).toBe(200);
});
