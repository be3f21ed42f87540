import { describe, expect, test, vi } from "vitest";
import { serve } from "../service/rig.ts";
import { heldExecutor, openRig } from "./rig.ts";

/** Queues the runs behind one that holds every slot, and gives a way to free the oldest slots. */
async function contending(settings, ...flows) {
  const job = heldExecutor(settings);
  const rig = await openRig({ executors: { job } });
  const runs = [];
  for (const flow of flows) {
    runs.push(await rig.start(flow));
    await rig.clock.pass(1);
  }
  let ended = 0;
  /** Gives the place of each run that then got a slot. */
  async function free(count = 1) {
    const begun = job.calls.length;
    for (let left = count; left > 0; left--) {
      job.calls[ended++].finish({ status: "succeeded" });
      await rig.clock.pass(1);
    }
    return job.calls.slice(begun).map(({ runId }) => runs.indexOf(runId));
  }
  return { rig, job, runs, free };
}

describe("a free slot", () => {
  test("goes round the flows, and then round a flow's runs", async () => {
    const { free } = await contending({ slots: 1 }, "many:200", "many:200", "many:199", "many:198");
    expect(await free(9)).toEqual([3, 2, 1, 3, 2, 0, 3, 2, 1]);
  });

  test("stays with the flow that holds fewest", async () => {
    const { rig, job, runs, free } = await contending({ slots: 3 }, "many:200", "many:3");
    expect(await free()).toEqual([1]);
    for (let left = 2; left > 0; left--) {
      job.calls.at(-1).finish({ status: "succeeded" });
      await rig.clock.rest();
      expect(job.calls.at(-1).runId).toBe(runs[1]);
    }
  });

  test("comes back to an old run, though new ones never stop coming", async () => {
    const { rig, runs, free } = await contending({ slots: 1 }, "many:3");
    for (let count = 0; count < 10; count++) {
      runs.push(await rig.start("many:3"));
      await free();
    }
    expect((await rig.read(runs[0])).status).toBe("succeeded");
  });

  test("comes back to an old run, though the new ones are served several at a time", async () => {
    const { rig, job, runs } = await contending({ slots: 2 }, "many:9");
    for (let count = 0; count < 20; count++) {
      await Promise.all([rig.start("many:9"), rig.start("many:9"), rig.start("many:9")]);
      await rig.clock.pass(1);
      for (const call of job.calls.slice(-2)) call.finish({ status: "succeeded" });
      await rig.clock.pass(1);
    }
    expect(job.calls.filter(({ runId }) => runId === runs[0]).length).toBeGreaterThan(3);
  });

  test("is kept from a flow that has its share", async () => {
    const { job, runs, free } = await contending({ slots: 8, slotsEach: 2 }, "many:200", "many:1");
    expect(job.calls.map(({ runId }) => runs.indexOf(runId))).toEqual([0, 0, 1]);
    expect(await free()).toEqual([0]);
  });

  test("is not claimed far ahead of an executor that is slow to start", async () => {
    const { rig, job, runs } = await contending({ slots: 8, startsAtOnce: 2 }, "many:200", "many:1");
    await job.calls[0].keep({});
    await rig.clock.rest();
    expect(job.calls.map(({ runId }) => runs.indexOf(runId))).toEqual([0, 0, 1]);
  });
});

test("flows take turns for the slots of copies, and a sender takes one only for a receiver that has begun", async () => {
  const [send, receive] = [heldExecutor({ slots: 1 }), heldExecutor({ slots: 1 })];
  const one = "one: { copy: { from: a, to: b } }";
  const many = `tasks: { all: { each: { in: [1, 2, 3], parallel: true, tasks: { ${one} } } } }`;
  const app = await serve({ many, single: `tasks: { ${one} }` }, { executors: { send, receive } });
  const [first, second] = [await app.start("many"), await app.start("single")];
  const call = ({ calls }, n) => vi.waitUntil(() => calls[n], { timeout: 20_000, interval: 2 });
  for (const [n, runId] of [first, second, first, first].entries()) {
    const receiver = await call(receive, n);
    expect([receiver.runId, send.calls.length]).toEqual([runId, n]);
    await receiver.keep({});
    const sender = await call(send, n);
    await sender.keep({});
    for (const { finish } of [sender, receiver]) finish({ status: "succeeded", output: {} });
  }
  await app.until(first);
  expect((await app.call("GET", `/v1/runs/${first}`)).status).toBe("succeeded");
});
