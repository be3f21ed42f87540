import { describe, expect, test } from "vitest";
import { openConductor, simple } from "./api.ts";
import { child, fork, inline, loop, outline, system, wait } from "./shapes.ts";

const UNKNOWN = "00000000-0000-7000-8000-000000000000";

describe("U21: an update by reference", () => {
  test("merges its output over the row's, keeps its worker, and answers with the task's id", async () => {
    const api = await openConductor();
    const id = await api.run(["a", "b"]);
    const task = await api.work("a", "IN_PROGRESS", { outputData: { kept: 1, over: 1 }, workerId: "first" });
    expect(await api.call("POST", `/tasks/${id}/a/COMPLETED`, { over: 2 })).toBe(task.taskId);
    expect(await api.task(task)).toMatchObject({ outputData: { kept: 1, over: 2 }, workerId: "first" });
    expect(await api.outline(id)).toBe("RUNNING a:COMPLETED b:SCHEDULED");
  });

  test("finds a loop's row with or without its suffix, but not by that of another round", async () => {
    const api = await openConductor();
    const id = await api.run([loop("l", 3, [simple("a")])]);
    await api.call("POST", `/tasks/${id}/a/COMPLETED`, {});
    expect(await api.call("POST", `/tasks/${id}/a__1/COMPLETED`, {})).toBeUndefined();
    await api.call("POST", `/tasks/${id}/a__2/COMPLETED`, {});
    expect(await api.outline(id)).toBe("RUNNING l:IN_PROGRESS a__1:COMPLETED a__2:COMPLETED a__3:SCHEDULED");
  });

  test.each(["log", "signal", "a__1"])("reaches a task whose reference is %s", async (ref) => {
    const api = await openConductor();
    const id = await api.run([system("HUMAN", ref)]);
    await api.call("POST", `/tasks/${id}/${ref}/COMPLETED?workerid=me`);
    expect(await api.workflow(id)).toMatchObject({ status: "COMPLETED", tasks: [{ workerId: "me" }] });
  });

  test("with /sync answers with the workflow once its scripts have run, or 404 if the task has ended", async () => {
    const api = await openConductor();
    const id = await api.run(["a", inline("double", "$.n * 2", { n: "${a.output.n}" })]);
    const workflow = await api.call("POST", `/tasks/${id}/a/COMPLETED/sync`, { n: 21 });
    expect(workflow).toMatchObject({ status: "COMPLETED", output: { result: 42 } });
    expect((await api.send("POST", `/tasks/${id}/a/COMPLETED/sync`, {})).status).toBe(404);
  });

  test("refuses an unknown workflow, status or kind of output, and changes nothing", async () => {
    const api = await openConductor();
    const id = await api.run(["a"]);
    expect((await api.send("POST", `/tasks/${UNKNOWN}/a/COMPLETED`, {})).status).toBe(404);
    expect((await api.send("POST", `/tasks/${id}/a/DONE`, {})).status).toBe(400);
    expect((await api.send("POST", `/tasks/${id}/a/COMPLETED`, [1])).status).toBe(400);
    expect(await api.outline(id)).toBe("RUNNING a:SCHEDULED");
  });
});

describe("C9: a signal", () => {
  test("ends the first unfinished WAIT, timed or not, and passes over a HUMAN task", async () => {
    const api = await openConductor();
    const id = await api.run(fork([system("HUMAN", "h")], [wait("timed", { duration: "1 day" })], [wait("w")]));
    await api.call("POST", `/tasks/${id}/COMPLETED/signal`, { go: true });
    const workflow = await api.workflow(id);
    expect(outline(workflow)).toBe(
      "RUNNING fork:COMPLETED h:IN_PROGRESS timed:COMPLETED w:IN_PROGRESS join:IN_PROGRESS",
    );
    expect(workflow.tasks[2].outputData).toEqual({ go: true });
  });

  test("goes down into sub-workflows, and the next one finds the parent moved on", async () => {
    const api = await openConductor();
    const id = await api.run([child("outer", [child("inner", [wait("deep")])]), wait("after")]);
    await api.call("POST", `/tasks/${id}/COMPLETED/signal`, {});
    await api.call("POST", `/tasks/${id}/FAILED/signal`, {});
    expect(await api.outline(id)).toBe("FAILED outer:COMPLETED after:FAILED");
  });

  test("is a 404 when nothing waits, and is not kept", async () => {
    const api = await openConductor();
    const id = await api.run(["a", wait("w")]);
    expect((await api.send("POST", `/tasks/${id}/COMPLETED/signal/sync`, {})).status).toBe(404);
    await api.work("a");
    expect(await api.outline(id)).toBe("RUNNING a:COMPLETED w:IN_PROGRESS");
  });

  test("with /sync answers at the next WAIT, and at last with the ended workflow", async () => {
    const api = await openConductor();
    const id = await api.run([wait("first"), child("sub", [wait("second")])]);
    const signal = (query) => api.call("POST", `/tasks/${id}/COMPLETED/signal/sync?${query}`, { n: 1 });
    expect(await signal("returnStrategy=BLOCKING_TASK")).toMatchObject({
      responseType: "BLOCKING_TASK",
      referenceTaskName: "second",
      targetWorkflowId: id,
    });
    expect(await signal("")).toMatchObject({ status: "COMPLETED", output: { n: 1 }, signalTimeout: false });
  });

  test("with an unknown strategy is refused before it is given", async () => {
    const api = await openConductor();
    const id = await api.run([wait("w")]);
    expect((await api.send("POST", `/tasks/${id}/COMPLETED/signal/sync?returnStrategy=ANY`, {})).status).toBe(400);
    expect(await api.outline(id)).toBe("RUNNING w:IN_PROGRESS");
  });
});
