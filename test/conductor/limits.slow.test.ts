import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { tempFolder } from "../support/folder.ts";
import { openDriver } from "./driver.ts";
import { startMock } from "./http-mock.ts";
import { call, once } from "./nodes.ts";

const times = (count, work) => Promise.all(Array.from({ length: count }, (_, index) => work(index)));

async function limited(def, count, tasks = [once("a")], options = {}) {
  const api = await openDriver(options);
  await api.defineTasks({ name: "a", ...def });
  await api.define(tasks);
  const ids = await times(count, () => api.start());
  /** What ten workers get when they poll at once. */
  const pollAll = async () => (await times(10, () => api.pollBatch("a", { count: 5 }))).flat();
  return { api, ids, pollAll };
}

describe("concurrentExecLimit", () => {
  test("F12: a backlog of 600 drains, one at a time", async () => {
    const { api, ids, pollAll } = await limited({ concurrentExecLimit: 1 }, 600);
    const served = new Set();
    while (served.size < ids.length) {
      const tasks = served.size % 100 === 0 ? await pollAll() : await api.pollBatch("a", { count: 10 });
      expect(tasks).toHaveLength(1);
      served.add(tasks[0].workflowInstanceId);
      await api.update(tasks[0], "COMPLETED");
    }
    expect(served).toEqual(new Set(ids));
  });

  test.each([
    ["fails", (api, task) => api.update(task, "FAILED")],
    ["is canceled", (api, task) => api.update(task, "CANCELED")],
    ["times out", (api) => api.clock.pass(4000)],
    ["is terminated", (api, task) => api.terminate(task.workflowInstanceId)],
    ["is removed", (api, task) => api.terminate(task.workflowInstanceId, "/remove?archiveWorkflow=false")],
  ])("F12: a task that %s frees its slot at once", async (_, end) => {
    const { api, pollAll } = await limited({ concurrentExecLimit: 2, responseTimeoutSeconds: 5 }, 3);
    const first = await api.poll("a");
    await api.clock.pass(1000);
    expect(await pollAll()).toHaveLength(1);
    await end(api, first);
    expect(await pollAll()).toHaveLength(1);
  });

  test("a task that is run again waits its turn", async () => {
    const { api, pollAll } = await limited({ concurrentExecLimit: 1 }, 2);
    const { workflowInstanceId: id } = await api.work("a");
    await api.rerunFrom(id, "a");
    const [other, ...more] = await pollAll();
    expect([other.workflowInstanceId === id, more]).toEqual([false, []]);
    await api.update(other, "COMPLETED");
    expect(await pollAll()).toMatchObject([{ workflowInstanceId: id }]);
  });

  test("it holds for requests", async () => {
    const mock = await startMock();
    const { api, ids } = await limited({ concurrentExecLimit: 2 }, 3, [mock.task("a")]);
    const { response } = await mock.request(2);
    expect((await Promise.all(ids.map(api.outline))).filter((outline) => /SCHEDULED/.test(outline))).toHaveLength(1);
    response.end();
    await mock.request(3);
  });

  test("it holds for sub-workflows", async () => {
    const { api } = await limited({ concurrentExecLimit: 1 }, 2, [call("a", ["c"])]);
    for (const _ of [1, 2]) {
      const tasks = await api.pollBatch("c", { count: 2 });
      expect(tasks).toHaveLength(1);
      await api.update(tasks[0], "COMPLETED");
    }
  });
});

describe("rate limits", () => {
  const RATE = { rateLimitPerFrequency: 3, rateLimitFrequencyInSeconds: 2 };

  test("F13: at most 3 in any 2 s, and all 12 in the end", async () => {
    const { api, pollAll } = await limited(RATE, 12);
    const handedOutAt = [];
    for (let ms = 0; ms <= 7000; ms += 250) {
      for (const task of await pollAll()) {
        handedOutAt.push(ms);
        await api.update(task, "COMPLETED");
      }
      await api.clock.pass(250);
    }
    expect(handedOutAt).toEqual([0, 2250, 4500, 6750].flatMap((ms) => [ms, ms, ms]));
  });

  test("a long poll is woken when there is room", async () => {
    const { api, pollAll } = await limited(RATE, 4);
    await pollAll();
    const asleep = api.clock.nextSleep();
    const waiting = api.pollBatch("a", { timeout: 5000 });
    await asleep;
    await api.clock.pass(2001);
    expect(await waiting).toHaveLength(1);
  });

  test("the count and the line outlive a restart", async () => {
    const db = join(tempFolder(), "baton.db");
    const before = await limited({ ...RATE, concurrentExecLimit: 3 }, 4, undefined, { db });
    await before.api.update((await before.pollAll())[0], "COMPLETED");
    await before.api.server.close();
    const api = await openDriver({ db, clock: before.api.clock });
    expect(await api.poll("a")).toBeUndefined();
    await api.clock.pass(2001);
    await api.finish("a");
  });

  test("it holds for requests", async () => {
    const mock = await startMock();
    const { api, ids } = await limited(RATE, 5, [mock.task("a")]);
    await api.clock.pass(1999);
    expect((await Promise.all(ids.map(api.outline))).filter((outline) => /SCHEDULED/.test(outline))).toHaveLength(2);
    await api.clock.pass(2);
    await mock.request(5);
  });
});

describe("a workflow's rateLimitConfig", () => {
  async function withPolicy(policy, concurrentExecLimit) {
    const api = await openDriver();
    await api.define(["a"], {
      rateLimitConfig: { rateLimitKey: "${workflow.input.user}", concurrentExecLimit, policy },
    });
    return api;
  }

  test("QUEUE: workflows with one key take turns, and one that waits can be terminated", async () => {
    const api = await withPolicy("QUEUE", 1);
    const ids = [];
    for (const user of ["x", "x", "x", "y"]) ids.push(await api.start({ input: { user } }));
    const outlines = () => Promise.all(ids.map(api.outline));
    expect(await outlines()).toEqual(["RUNNING a:SCHEDULED", "RUNNING", "RUNNING", "RUNNING a:SCHEDULED"]);
    expect((await api.workflow(ids[1])).rateLimited).toBe(true);
    await api.terminate(ids[1]);
    await api.update(await api.row(ids[0], "a"), "COMPLETED");
    await api.operate(ids[0], "restart");
    expect(await outlines()).toEqual(["RUNNING", "TERMINATED", "RUNNING a:SCHEDULED", "RUNNING a:SCHEDULED"]);
  });

  test("REJECT: a start past the limit is refused, also among racing ones, and its key stays free", async () => {
    const api = await withPolicy("REJECT", 2);
    const send = (key, user = "x") =>
      api.send("POST", "/workflow", { name: "w", input: { user }, idempotencyKey: key });
    const replies = await times(10, (index) => send(`k${index}`));
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 200, ...Array(8).fill(409)]);
    expect([(await send("late")).status, (await send("other", "y")).status]).toEqual([409, 200]);
    await api.terminate(replies.find(({ status }) => status === 200).text);
    expect(await api.outline((await send("late")).text)).toBe("RUNNING a:SCHEDULED");
  });
});
