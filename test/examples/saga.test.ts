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

test("failed orders are undone in reverse, parked if the refund fails, grouped and retried", async () => {
  const { baton, node, start, reached, ended } = await serveJob("saga", { "delay: 1s": "delay: 1ms" });
  node("worker.js");
  const [parked, ...others] = await Promise.all(["A-ship-refund", "B-ship", "C-ship"].map((order) => start({ order })));
  await reached(parked, "refund_by_hand");
  expect(await baton("approvals")).toContain("Refund A-ship-refund by hand");
  await baton("approve", parked);
  const [, undone] = await Promise.all([parked, ...others].map(ended));
  expect(pathOf(undone)).toBe("reserve charge ship ship ship refund release undone");
  expect(await baton("failures")).toMatch(/\n2 +saga +ship +\S+ +Could not ship\n1 +saga +refund /);

  await baton("queues", "pause", "reserve");
  expect(await baton("retry", "--flow", "saga", "--from", "reserve", "--yes")).toBe("Retried 3 of 3.");
  expect(await baton("why", parked)).toContain('in the queue "reserve", which is paused');
});
