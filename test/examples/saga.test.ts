import { expect, test } from "vitest";
import { pathOf, serveJob } from "./job.ts";

test("an order outlives a late charge, an early callback and a queue that nobody polls", async () => {
  const { server, baton, node, get, eventually, reached, ended } = await serveJob("saga", {
    "timeout: 30s": "timeout: 2s",
  });
  node("worker.js", "reserve");
  const slow = eventually(async () => (await get("/api/tasks/poll/batch/charge?timeout=1000&workerid=slow"))[0]);
  const start = () => baton("start", "saga", "--input", "order=A17", "--once", "A17");
  const [id, again] = await Promise.all([start(), start()]);
  expect(again).toBe(id);

  const first = await slow;
  const charging = node("worker.js", "charge");
  await reached(id, "ship");
  expect([first.inputData.key, (await charging.printed(/charge (\S+)/))[1]]).toEqual([expect.any(String), "A17"]);
  const late = { taskId: first.taskId, workflowInstanceId: id, workerId: "slow", status: "COMPLETED" };
  await server.request("POST", "/api/tasks", { ...late, outputData: { receipt: "late" } });

  const [log, kept, why, queues, found] = await Promise.all([
    baton("logs", id),
    baton("signal", id, "picked_up"),
    baton("why", id),
    baton("queues"),
    baton("runs", "--input", "order=A17"),
  ]);
  expect(log).toBe('charge | A late result from slow changed nothing: COMPLETED {"receipt":"late"}');
  expect(kept).toContain('No task waits for "picked_up" yet, so it is kept.');
  expect(why).toContain('in the queue "ship", which nobody has polled');
  expect(queues).toMatch(/^ship +open +1 +\S+ +none +none seen$/m);
  expect(found).toContain(id);
  expect(await baton("show", id)).toMatch(/Signals kept +picked_up.*worker slow, Timed out.*worker example/s);

  await baton("resolve", id, "ship", "complete", "--result", '{"parcel": 7}', "--reason", "Booked by phone");
  expect(await ended(id)).toMatchObject({ status: "succeeded", output: { receipt: `charge-${first.inputData.key}` } });
  expect(await baton("history", id)).toMatch(/admin +completed ship +Booked by phone$/);
});

test("orders that fail or are canceled are undone in reverse, and a refund that fails is settled first", async () => {
  const { server, baton, node, start, reached, ended } = await serveJob("saga", { "delay: 1s": "delay: 1ms" });
  node("worker.js");
  const [stuck, failed, canceled] = await Promise.all(
    ["A-ship-refund", "B-ship", "C"].map((order) => start({ order })),
  );
  await reached(canceled, "picked_up");
  expect(await baton("cancel", canceled, "--dry-run")).toMatch(
    /^Would stop +picked_up\nWould undo +ship, by recall\nWould undo +charge, by refund\nWould undo +reserve, by release$/,
  );
  await baton("cancel", canceled);
  expect((await Promise.all([stuck, failed, canceled].map(ended))).map(pathOf)).toEqual([
    "reserve charge ship ship ship refund refund refund release",
    "reserve charge ship ship ship refund release",
    "reserve charge ship picked_up recall refund release",
  ]);
  expect(await baton("failures")).toMatch(/\n2 +saga +ship +\S+ +Could not ship/);
  expect(await baton("show", stuck)).toMatch(/reserve .*undone.*release .*undoes reserve.*charge .*its undo failed/s);

  expect((await server.baton("retry", stuck)).stderr).toContain("Retry it with --undo first");
  await baton("retry", stuck, "--undo");
  expect((await ended(stuck)).error).toBe('Could not ship; The undo "refund" of "charge" failed: Could not refund');
  await baton("resolve", stuck, "refund", "complete", "--reason", "Refunded by hand");

  await baton("queues", "pause", "reserve");
  expect(await baton("retry", "--flow", "saga", "--yes")).toBe("Retried 2 of 2.");
  expect(await baton("why", stuck)).toContain('in the queue "reserve", which is paused');
});
